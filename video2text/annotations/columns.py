"""A table column or JSON key, classified by its name and by a sample of its values."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

from video2text.annotations.caption_cells import MISSING_VALUES
from video2text.annotations.labels import STANDARD_SPLITS, normalize_split_name
from video2text.annotations.matching import CLIP_SUFFIXES
from video2text.text.spreadsheet import unescape_cell
from video2text.text.vocabulary import UNSPACED_SCRIPTS

SAMPLE_SIZE = 200
"""The number of rows in which the header is searched for, and from which columns are classified."""

FILE_COLUMN_NAMES = (
    "path filepath videopath imagepath filename file videofile imagefile videoname imagename clipname video clip image"
    " img photo picture movie media videoid clipid imageid imgid fileid vid name id"
).split()
"""In order of preference."""
CAPTION_KINDS = "caption description sentence text".split()
"""Names that denote captions, in order of preference."""
WEAK_CAPTION_KINDS = "comment annotation label".split()
"""Names that denote captions in some data sets (Flickr30k's `comment`), and remarks or classes in others."""

_CAPTION_NAME = re.compile(rf"({'|'.join(CAPTION_KINDS + WEAK_CAPTION_KINDS)})s?(?:text|en)?\d*")
_IGNORED_IN_NAME = re.compile(r"^unnamed: \d+$|[\W_]")
_VATEX_CAPTION_NAME = "encap"
_METADATA_NAME = re.compile(
    r"(?:annotator|author|worker|user|reviewer|owner|photographer)(?:name)?|\w+(?:ed|en)by|\w*(?:id|ids|url|link)"
    r"|source|license|licence|language|lang|category|class|status|model|camera|date|split|subset|tokens"
)


@dataclass(frozen=True)
class Column:
    """A column's 0-based `index`, its `header` as written (empty if none), and its sampled non-empty `values`."""

    index: int
    header: str
    values: list[str]

    @cached_property
    def name(self) -> str:
        return normalize_column_name(self.header)

    @property
    def label(self) -> str:
        """The column as a message names it, which is also a valid value for the column flags."""
        return repr(self.header[:60]) if self.name else str(self.index + 1)

    @property
    def caption_kind(self) -> str | None:
        return get_caption_kind(self.name)

    @property
    def is_metadata(self) -> bool:
        return bool(_METADATA_NAME.fullmatch(self.name))

    @cached_property
    def has_files(self) -> bool:
        return self.has_mostly(is_file_name)

    @cached_property
    def has_sentences(self) -> bool:
        return not self.has_files and self.has_mostly(is_phrase)

    @property
    def has_words(self) -> bool:
        return not self.has_files and not self.has_splits and self.has_mostly(lambda value: value[0].isalpha())

    @property
    def has_splits(self) -> bool:
        return bool(self.values) and all(normalize_split_name(value) in STANDARD_SPLITS for value in self.values)

    def has_mostly(self, predicate: Callable[[str], object]) -> bool:
        """Return True if `predicate` holds for at least half of the values, and there are any."""
        return 0 < len(self.values) <= 2 * sum(bool(predicate(value)) for value in self.values)


def create_columns(headers: list[str], rows: list[list[str]]) -> list[Column]:
    """Create one column for each header, with its values from the sample `rows`."""
    values: list[list[str]] = [[] for _ in headers]
    for cells in rows:
        for column_values, cell in zip(values, cells, strict=False):
            if cell.strip().lower() not in MISSING_VALUES:
                column_values.append(cell.strip()[:1000])
    return [Column(index, header.strip(), values[index]) for index, header in enumerate(headers)]


@lru_cache(256)
def normalize_column_name(header: str) -> str:
    """Remove case, whitespace and punctuation. Return an empty name for pandas' `Unnamed: 0`."""
    return _IGNORED_IN_NAME.sub("", header.casefold())


def get_caption_kind(name: str) -> str | None:
    """Return the caption word that a normalized `name` consists of: `caption` for `captions` and `caption2`."""
    if name == _VATEX_CAPTION_NAME:
        return CAPTION_KINDS[0]
    return match[1] if (match := _CAPTION_NAME.fullmatch(name)) else None


def has_file_and_caption_names(headers: list[str]) -> bool:
    """Return True if `headers` include a known name for the file column and one for a caption column."""
    names = list(map(normalize_column_name, headers))
    return any(name in FILE_COLUMN_NAMES for name in names) and any(map(get_caption_kind, names))


def parse_file_id(cell: str) -> str:
    """Return the id in `cell`, without the caption number that Flickr's token file appends (`a.jpg#0`)."""
    cell = unescape_cell(cell.strip())
    return re.sub(r"(?<=\w)#\d+$", "", cell) if "#" in cell else cell


def is_file_name(cell: str) -> bool:
    """Return True if `cell` ends with the extension of a media file or a feature array."""
    return os.path.splitext(parse_file_id(cell))[1].lower() in CLIP_SUFFIXES


def is_phrase(cell: str) -> bool:
    """Return True if `cell` has two words, or several characters of a script without spaces."""
    return bool(re.search(rf"[^\W\d][^\w\s]*\s+[^\W\d]|[{UNSPACED_SCRIPTS}]{{4}}", cell))
