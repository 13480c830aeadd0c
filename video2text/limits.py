"""The largest inputs that are accepted. docs/limits.md states them for users."""

MAX_PIXELS = 16_000 * 16_000
MAX_DURATION_HOURS = 100
MAX_CAPTION_FILE_BYTES = 1024**3
MAX_BEAM_SIZE = 256
MAX_TOKENS = 256
MAX_UPLOAD_BYTES = 8 * 1024**3
