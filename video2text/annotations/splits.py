"""The standard splits of public data sets, and selection of clips by split."""

import hashlib
import logging
import re
from collections.abc import Iterable
from pathlib import Path

from video2text.annotations.labels import TEST_SPLIT, TRAIN_SPLIT, VALIDATION_SPLIT, Labels, normalize_split_name
from video2text.annotations.matching import format_name_list, get_file_stem, match_clips
from video2text.annotations.text_file import decode_text, read_bytes
from video2text.errors import LabelError, UsageError

log = logging.getLogger(__name__)

MSVD_PROTOCOL = "msvd"
_MSVD_SPLIT_SIZES = {TRAIN_SPLIT: 1200, VALIDATION_SPLIT: 100, TEST_SPLIT: 670}
_MSVD_CLIP_COUNT = sum(_MSVD_SPLIT_SIZES.values())
_MSVD_ID_DIGEST = "239c1ad5cf8093a0175dd8bee394cacb5227b14566b36e1aa6c29039a754f2e0"
"""SHA-256 of MSVD's clip ids (`VideoID_Start_End`), sorted by code point and joined with newlines."""
_FLICKR_LIST_NAME = re.compile(r"(?:^|\.)(train|dev|val|test)images\.txt$", re.IGNORECASE)


def select_split(labels: Labels, split: str, msvd_split: str = TRAIN_SPLIT, flag: str = "--split") -> list[str]:
    """Select clips by split name or by a list file.

    Args:
        labels: The clips to select from.
        split: `all`, `msvd`, comma-separated names from `labels.splits`, or the path of a file that lists clips.
        msvd_split: The split of MSVD's protocol that `msvd` selects.
        flag: The option to name in an error message.

    Returns:
        Clip ids, in the order of `labels.captions`.
    """
    names = {normalize_split_name(name) for name in split.split(",")}
    if names == {"all"}:
        return list(labels.captions)
    splits = labels.splits
    if names == {MSVD_PROTOCOL} and MSVD_PROTOCOL not in splits.values():
        names, splits = {msvd_split}, splits if labels.is_msvd else _compute_msvd_splits(labels.captions)
        if not splits:
            raise UsageError(
                f"{flag} {split} requires exactly MSVD's {_MSVD_CLIP_COUNT:,} clip ids (VideoID_Start_End), as the "
                f"split is by position among them; the {len(labels.captions):,} ids of {labels.path} are not that set"
            )
    available = set(splits.values())
    if names <= available:
        return [clip_id for clip_id in labels.captions if splits.get(clip_id) in names]
    if Path(split).is_file():
        clip_ids, unmatched_names = _read_clip_list(labels, Path(split))
        if not clip_ids:
            raise LabelError(f"{split}: names no clip that has a caption in {labels.path}")
        if unmatched_names:
            listing = format_name_list(unmatched_names)
            log.warning("%s: %d names have no caption in %s: %s", split, len(unmatched_names), labels.path, listing)
        return clip_ids
    description = f"has the splits {', '.join(sorted(available))}" if available else "has no splits"
    raise UsageError(f"{flag} {split}: no such file, and {labels.path} {description}")


def add_standard_splits(labels: Labels) -> None:
    """Set the splits that a data set defines outside its caption file: Flickr's lists, or MSVD's protocol."""
    for path in sorted(labels.path.parent.glob("*Images.txt", case_sensitive=False)):
        if match := _FLICKR_LIST_NAME.search(path.name):
            labels.splits |= dict.fromkeys(_read_clip_list(labels, path)[0], normalize_split_name(match[1]))
    add_msvd_splits(labels, labels.captions)


def add_msvd_splits(labels: Labels, clip_ids: Iterable[str]) -> None:
    """Set MSVD's 1200/100/670 split if `clip_ids` are its 1,970 clips and `labels` has no splits of its own."""
    if not labels.splits:
        labels.splits = _compute_msvd_splits(clip_ids)
        labels.is_msvd = bool(labels.splits)


def _compute_msvd_splits(clip_ids: Iterable[str]) -> dict[str, str]:
    """Return each clip id's split, or an empty dictionary if the ids are not MSVD's."""
    stems: dict[str, str] = {}
    distinct_stems: set[str] = set()
    for clip_id in clip_ids:
        stems[clip_id] = get_file_stem(clip_id)
        distinct_stems.add(stems[clip_id])
        if len(distinct_stems) > _MSVD_CLIP_COUNT:
            return {}
    ordered = sorted(distinct_stems)
    if hashlib.sha256("\n".join(ordered).encode(errors="replace")).hexdigest() != _MSVD_ID_DIGEST:
        # MSVD's youtube_mapping.txt numbers the clips vid1 to vid1970, in the same order.
        ordered = [f"vid{number}" for number in range(1, _MSVD_CLIP_COUNT + 1)]
        if distinct_stems != set(ordered):
            return {}
    names = [name for name, size in _MSVD_SPLIT_SIZES.items() for _ in range(size)]
    stem_splits = dict(zip(ordered, names, strict=True))
    return {clip_id: stem_splits[stem] for clip_id, stem in stems.items()}


def _read_clip_list(labels: Labels, path: Path) -> tuple[list[str], list[str]]:
    """Return the ids of the clips that `path` lists, and the names that match none. A file selects all its segments."""
    lines = decode_text(path, read_bytes(path)).splitlines()
    names = [name for line in lines if (name := line.strip().rstrip(",;").strip('"'))]  # also a one-column CSV file
    matches = match_clips(names, labels)
    listed = {clip_id for clip_ids in matches.values() for clip_id in clip_ids}.union(names)
    matched_names = {clip.path for clip in matches}
    unmatched_names = [name for name in names if name not in matched_names and name not in labels.captions]
    return [clip_id for clip_id in labels.captions if clip_id in listed], unmatched_names
