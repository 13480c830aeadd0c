"""Speech recognition and on-screen text recognition (OCR)."""
