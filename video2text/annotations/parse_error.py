"""The parsers' internal error. The reader adds the path and raises it as a `LabelError`."""


class ParseError(Exception):
    """Invalid or ambiguous content. `location` is such as `line 3`, or empty until a caller that knows it sets it."""

    def __init__(self, cause: str, location: str = "") -> None:
        super().__init__(cause)
        self.location = location
