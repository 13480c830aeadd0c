"""Media discovery, decoding to upright sRGB frames, sampling and shot detection. An image is a clip of one frame."""
