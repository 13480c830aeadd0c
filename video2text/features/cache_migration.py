"""Match files to entries of cache format 1, which recorded a size and a modification time but no content id."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

from video2text.errors import MediaError
from video2text.features.cache import CacheEntry, EntryOrigin
from video2text.media.discovery import is_array_file
from video2text.media.reader import open_media
from video2text.media.visible_frames import sample_visible_frames
from video2text.runtime.files import get_file_signature

# Formats in which different content commonly has the same size.
_FIXED_SIZE_SUFFIXES = frozenset(".avi .bmp .dv .mxf .npy .tif .tiff .y4m".split())
_PROBE_IMAGE_SIZE = 224


def match_legacy_entries(origins: Mapping[str, EntryOrigin], sources: Iterable[Path]) -> dict[Path, tuple[str, str]]:
    """Find the format 1 entry, if any, that was computed from each of `sources`.

    An entry matches its own source if that is unchanged. It matches another path if its source no longer exists, no
    other entry or source has the same size and modification time, and `_is_distinctive` holds.

    Args:
        origins: The origins of all entries, by entry file name.
        sources: Absolute paths.

    Returns:
        For each matched source, the entry's file name and the file signature under which it matched.
    """
    names_by_stamp = defaultdict(list)
    for name, origin in origins.items():
        if not origin.content_id:
            names_by_stamp[origin.stamp].append(name)
    if not names_by_stamp:
        return {}
    stamps = {}
    for source in sources:
        with suppress(OSError):
            stamps[source] = get_file_signature(source)
    source_counts = Counter(stamps.values())
    unchanged_names = {(origins[name].source, stamp): name for stamp, names in names_by_stamp.items() for name in names}
    matches = {}
    for source, stamp in stamps.items():
        if (str(source), stamp) in unchanged_names:
            matches[source] = unchanged_names[str(source), stamp], stamp
        elif len(names := names_by_stamp.get(stamp, [])) == source_counts[stamp] == 1:
            origin = origins[names[0]]
            if not os.path.lexists(origin.source) and _is_distinctive(origin, source):
                matches[source] = names[0], stamp
    return matches


def may_have_blank_features(entry: CacheEntry, source: Path) -> bool:
    """Return whether a format 1 entry has equal features for all frames or crops, although `source` is not blank.

    The writer of format 1 decoded palette video, unused alpha and deep stills as blank frames. A video whose frames are
    all identical also matches. `source` is decoded only if the features are equal.
    """
    if entry.origin.content_id or is_array_file(source) or not os.path.exists(source):
        return False
    if entry.read(["motion"])["motion"].any():
        return False
    embeddings = np.concatenate([entry.read(["features"], view)["features"] for view in range(entry.view_count)])
    if len(embeddings) == 1 or not np.allclose(embeddings, embeddings[0], atol=1e-4):
        return False
    try:
        return sample_visible_frames(open_media(source), 1, _PROBE_IMAGE_SIZE) is not None
    except MediaError:
        return False


def _is_distinctive(origin: EntryOrigin, source: Path) -> bool:
    """Return whether two of three conditions hold, each of which makes an equal stamp unlikely to be coincidence."""
    has_same_name = os.path.basename(origin.source) == source.name
    has_subsecond_time = not origin.stamp.endswith("000000000")
    has_variable_size = source.suffix.lower() not in _FIXED_SIZE_SUFFIXES
    return has_same_name + has_subsecond_time + has_variable_size >= 2
