"""Output formats: results files, subtitles and plots."""
