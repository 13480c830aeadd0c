"""The flags that choose a caption file's columns, shared by `train` and `evaluate`."""

import argparse
from dataclasses import fields

from video2text.annotations.options import NEWLINE_SEPARATOR, NO_SEPARATOR, LabelOptions


def add_label_arguments(parser: argparse.ArgumentParser) -> None:
    """Add one flag for each field of `LabelOptions`."""
    group = parser.add_argument_group(
        "caption file", "How to read --captions, if it is ambiguous. COLUMN is a header, a JSON key or a number from 1."
    )
    group.add_argument("--file-column", metavar="COLUMN", help="the file names or clip ids")
    group.add_argument(
        "--caption-column",
        dest="caption_columns",
        action="append",
        default=[],
        metavar="COLUMN",
        help="the captions; repeat it for several columns",
    )
    group.add_argument("--split-column", metavar="COLUMN", help="the split names")
    group.add_argument("--start-column", metavar="COLUMN", help="the start time of each captioned segment")
    group.add_argument("--end-column", metavar="COLUMN", help="the end time of each captioned segment")
    group.add_argument("--ignore-times", action="store_true", help="apply every caption to its whole file")
    group.add_argument(
        "--caption-separator",
        metavar=f"TEXT|{NEWLINE_SEPARATOR}|{NO_SEPARATOR}",
        help=f"what separates the captions in one cell; {NO_SEPARATOR} reads each cell as one caption",
    )
    group.add_argument("--sheet", metavar="NAME", help="the worksheet of a workbook")


def get_label_options(args: argparse.Namespace) -> LabelOptions:
    """Collect the flags of `add_label_arguments`."""
    return LabelOptions(**{option.name: getattr(args, option.name) for option in fields(LabelOptions)})
