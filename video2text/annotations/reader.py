"""Read a caption file of any supported format."""

import re
from pathlib import Path

from video2text.annotations.delimited_text import parse_delimited_text
from video2text.annotations.json_parser import parse_json
from video2text.annotations.labels import Labels
from video2text.annotations.options import LabelOptions
from video2text.annotations.parse_error import ParseError
from video2text.annotations.splits import add_standard_splits
from video2text.annotations.text_file import decode_text, read_bytes
from video2text.annotations.workbook import WORKBOOK_SIGNATURES, parse_workbook
from video2text.errors import LabelError, UsageError

CAPTION_SUFFIXES = frozenset({".json", ".jsonl", ".csv", ".tsv", ".txt", ".token", ".xlsx", ".xls", ".ods"})

_JSON_PREFIX = re.compile(r'\s*(\{\s*["}]|\[\s*[{\[\]"])')


def read_labels(path: Path, options: LabelOptions | None = None) -> Labels:
    """Read a caption file. The format is detected from the content.

    Args:
        path: A JSON, JSON Lines, delimited text or workbook file; docs/data.md lists the layouts.
        options: The columns to read, where detection is ambiguous.

    Returns:
        The captions of at least one clip, with any splits and segments.

    Raises:
        LabelError: The file is unreadable, invalid or ambiguous. The message names the line and the cause.
    """
    labels, options, content = Labels(path), options or LabelOptions(), read_bytes(path)
    try:
        if content.startswith(WORKBOOK_SIGNATURES):
            parse_workbook(labels, content, options)
        elif options.sheet:
            raise UsageError(f"--sheet {options.sheet}: {path} is not a workbook")
        else:
            text = decode_text(path, content)
            del content
            if text.strip():
                is_json = _JSON_PREFIX.match(text) or path.suffix.lower() in (".json", ".jsonl")
                (parse_json if is_json else parse_delimited_text)(labels, text, options)
    except ParseError as error:
        raise LabelError(f"{path}{error.location and ', '}{error.location}: {error}") from error
    if not labels.captions:
        raise LabelError(f"{path}: no captions found; docs/data.md lists the formats")
    if not labels.splits:
        add_standard_splits(labels)
    return labels
