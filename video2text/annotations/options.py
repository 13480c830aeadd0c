"""Options that resolve ambiguity in a caption file."""

from collections.abc import Sequence
from dataclasses import dataclass

NO_SEPARATOR, NEWLINE_SEPARATOR = "none", "newline"


@dataclass(frozen=True)
class LabelOptions:
    """How to read a caption file. Whatever is not set is detected.

    A column is given by its header (or JSON key), ignoring case and punctuation, or by its 1-based number.

    Attributes:
        file_column: The column of file names or clip ids.
        caption_columns: The columns of captions.
        split_column: The column of split names.
        start_column: The column of segment start times.
        end_column: The column of segment end times.
        caption_separator: The text between two captions in one cell, `NEWLINE_SEPARATOR` or `NO_SEPARATOR`.
        sheet: The name of the worksheet, in a workbook.
        ignore_times: Whether every caption describes its whole file, regardless of start and end times.
    """

    file_column: str | None = None
    caption_columns: Sequence[str] = ()
    split_column: str | None = None
    start_column: str | None = None
    end_column: str | None = None
    caption_separator: str | None = None
    sheet: str | None = None
    ignore_times: bool = False

    def __post_init__(self) -> None:
        columns = self.caption_columns
        object.__setattr__(self, "caption_columns", (columns,) if isinstance(columns, str) else tuple(columns))
