"""The captions of a set of clips, independent of the file format."""

import math
import re
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path

from video2text.annotations.parse_error import ParseError

TRAIN_SPLIT, VALIDATION_SPLIT, TEST_SPLIT = STANDARD_SPLITS = "train", "validate", "test"
_SPLIT_ALIASES = {
    **dict.fromkeys(("training", "restval"), TRAIN_SPLIT),
    **dict.fromkeys(("val", "valid", "validation", "dev", "development"), VALIDATION_SPLIT),
    "testing": TEST_SPLIT,
}
_CONTROL_SEQUENCE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x1f\x7f]")  # a terminal color, or a control character


@dataclass(frozen=True, order=True)
class ClipSegment:
    """A time range of the file that `file_id` names, in seconds. `end` is infinite for "until the end"."""

    file_id: str
    start: float
    end: float

    @property
    def clip_id(self) -> str:
        """The segment's id, as a W3C media fragment: `clip.mp4#t=1.5,4`."""
        start, end = (f"{seconds:.3f}".rstrip("0").rstrip(".") for seconds in (self.start, self.end))
        return f"{self.file_id}#t={start}" + (f",{end}" if math.isfinite(self.end) else "")


@dataclass
class Labels:
    """The content of a caption file. A clip is a whole file or a segment of one.

    Attributes:
        path: The caption file.
        captions: The captions of each clip id, in file order.
        splits: The split of each clip id, if the data set defines one.
        segments: The time range of each clip id that is a segment.
        content_ids: The content id of each clip id, in the output of `predict --out`.
        predicted: Whether the captions are a model's output.
        is_msvd: Whether `splits` is the standard split of MSVD.
    """

    path: Path
    captions: dict[str, list[str]] = field(default_factory=dict)
    splits: dict[str, str] = field(default_factory=dict)
    segments: dict[str, ClipSegment] = field(default_factory=dict)
    content_ids: dict[str, str] = field(default_factory=dict)
    predicted: bool = False
    is_msvd: bool = False

    def add_captions(self, clip: str | ClipSegment, captions: list[str], split: str | None = None) -> None:
        """Append the non-empty `captions` to a clip, with whitespace normalized, and record its `split`."""
        if isinstance(clip, str):
            clip_id = clip.strip()
        else:
            clip_id = clip.clip_id
            self.segments[clip_id] = clip
        for caption in captions:
            if not caption.isprintable():
                caption = _CONTROL_SEQUENCE.sub(" ", caption)
            if caption := " ".join(caption.split()):
                self.captions.setdefault(clip_id, []).append(caption)
        if split and (split := normalize_split_name(split)) and self.splits.setdefault(clip_id, split) != split:
            raise ParseError(f"{clip_id} is in two splits, {self.splits[clip_id]} and {split}")

    def get_file_id(self, clip_id: str) -> str:
        """Return the id of the file that contains the clip."""
        return segment.file_id if (segment := self.segments.get(clip_id)) else clip_id

    def get_captions(self, clip_ids: list[str]) -> list[str]:
        """Return the captions of all `clip_ids`, concatenated."""
        return [caption for clip_id in clip_ids for caption in self.captions[clip_id]]


def normalize_split_name(name: str) -> str:
    """Convert a split name to lower case, and an alias such as `val` or `dev` to the standard name."""
    name = unicodedata.normalize("NFKC", name).strip().rstrip(".").lower()
    return _SPLIT_ALIASES.get(name, name)
