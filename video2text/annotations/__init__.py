"""Caption file parsers, splits and file matching."""
