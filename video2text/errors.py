"""The errors that a user can fix. Each message names the file, the cause and, where there is one, the next step."""


class Video2TextError(Exception):
    """The base class. Commands print it without a traceback."""


class UsageError(Video2TextError):
    """An argument is invalid, regardless of the content of any file. Commands exit with status 2."""


class MediaError(Video2TextError):
    """One video, image or feature array cannot be used. A batch continues with its other files."""


class LabelError(Video2TextError):
    """A caption file cannot be read, or cannot be matched with its clips."""


class ModelError(Video2TextError):
    """A model directory or a backbone's weights are missing, damaged or of a newer format."""


class StoreError(Video2TextError):
    """The feature cache or the index is missing, damaged or of a newer format."""
