"""Cache the features of time ranges of a video, for captions that describe a segment."""

import math
import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched
from pathlib import Path
from typing import cast

import numpy as np

from video2text.backbones import Backbone, BackbonePair, find_backbone
from video2text.errors import MediaError
from video2text.features.cache import (
    ENTRY_SUFFIX,
    SEGMENT_DIRECTORY_NAME,
    CacheEntry,
    DamagedEntryError,
    write_entry,
)
from video2text.features.extraction import extract_features
from video2text.features.motion import compute_motion_features
from video2text.features.paired_entry import AnyEntry, PairedEntry
from video2text.media.file_identity import identify_file
from video2text.media.file_jobs import SourceFile
from video2text.media.reader import open_media
from video2text.media.sampling import get_uniform_positions
from video2text.media.source import FrameSample, measure_duration
from video2text.runtime.parallel import map_files

_MAX_FRAMES_PER_PASS = 1024  # about 150 MB at 224 pixels

type SegmentRequest = tuple[AnyEntry, float, float]
"""A video's entry, and the start and the end of a segment in seconds. The end may exceed the duration."""


@dataclass(frozen=True)
class _VideoJob:
    entry: CacheEntry
    time_ranges: dict[Path, tuple[float, float]]
    """By the path of the segment's entry."""

    def __str__(self) -> str:
        return self.entry.origin.source


def extract_segments(backbone_name: str, requests: Sequence[SegmentRequest]) -> Sequence[AnyEntry | MediaError]:
    """Return an entry for each segment, extracting from the source videos those that are not cached.

    Segments are stored by content and time range, so they remain usable without the videos and after a move.

    Args:
        backbone_name: The backbone of the entries in `requests`.
        requests: The segments. A still image's entry is returned as it is.

    Returns:
        For each request, its entry, or a `MediaError` that names the source and the cause.
    """
    if (backbone := find_backbone(backbone_name)) is None:
        return [MediaError(f"{entry.origin.source}: an array has no times to select") for entry, *_ in requests]
    if not isinstance(backbone, BackbonePair):
        return _extract_backbone_segments(backbone, cast("Sequence[tuple[CacheEntry, float, float]]", requests))
    pairs = cast("Sequence[tuple[PairedEntry, float, float]]", requests)
    appearance_requests = [(pair.appearance, start, end) for pair, start, end in pairs]
    motion_requests = [(pair.motion, start, end) for pair, start, end in pairs]
    appearance_results = _extract_backbone_segments(backbone.appearance, appearance_requests)
    motion_results = _extract_backbone_segments(backbone.motion, motion_requests)
    return list(map(_pair_results, appearance_results, motion_results, strict=True))


def _pair_results(appearance: CacheEntry | MediaError, motion: CacheEntry | MediaError) -> PairedEntry | MediaError:
    if isinstance(appearance, MediaError):
        return appearance
    return motion if isinstance(motion, MediaError) else PairedEntry(appearance, motion)


def _extract_backbone_segments(
    backbone: Backbone, requests: Sequence[tuple[CacheEntry, float, float]]
) -> list[CacheEntry | MediaError]:
    paths = [entry.path if entry.view_count > 1 else _get_segment_path(entry, *times) for entry, *times in requests]
    results: dict[Path, CacheEntry | MediaError] = {}
    missing_ranges: dict[CacheEntry, dict[Path, tuple[float, float]]] = defaultdict(dict)
    for path, (entry, start, end) in zip(paths, requests, strict=True):
        if path not in results:
            results[path] = _open_cached_segment(path, entry)
            if isinstance(results[path], MediaError):
                missing_ranges[entry][path] = start, end
    jobs = [_VideoJob(entry, ranges) for entry, ranges in missing_ranges.items() if os.path.exists(entry.origin.source)]
    for job, job_result in map_files(partial(_extract_video_segments, backbone), jobs):
        results |= dict.fromkeys(job.time_ranges, job_result) if isinstance(job_result, MediaError) else job_result
    return [
        replace(result, origin=entry.origin) if isinstance(result := results[path], CacheEntry) else result
        for path, (entry, *_) in zip(paths, requests, strict=True)
    ]


def _get_segment_path(entry: CacheEntry, start: float, end: float) -> Path:
    name = f"{entry.origin.content_key}-{start:.3f}-{end:.3f}{ENTRY_SUFFIX}"
    return entry.path.parent / SEGMENT_DIRECTORY_NAME / name


def _open_cached_segment(path: Path, video_entry: CacheEntry) -> CacheEntry | MediaError:
    with suppress(DamagedEntryError):
        if (entry := CacheEntry.open(path, verify=True)).origin.fingerprint == video_entry.origin.fingerprint:
            return entry
    return MediaError(f"{video_entry.origin.source}: the video is missing, and this segment of it is not cached")


def _extract_video_segments(backbone: Backbone, job: _VideoJob) -> dict[Path, CacheEntry | MediaError]:
    origin = replace(job.entry.origin, fingerprint=backbone.fingerprint)
    path = Path(origin.source)
    file = SourceFile(path, origin.identity if origin.content_id else identify_file(path))
    source = open_media(path)
    first_frame_time = next(source.iter_frames()).time
    duration = measure_duration(source)
    results: dict[Path, CacheEntry | MediaError] = {}
    positions: dict[Path, np.ndarray] = {}
    for entry_path, (start, end) in sorted(job.time_ranges.items(), key=lambda item: item[1]):
        if start >= duration:
            results[entry_path] = MediaError(
                f"{path}: a segment starts at {start:g} s, but the video ends at {duration:g} s"
            )
            continue
        times = start + np.multiply(get_uniform_positions(backbone.frame_count), min(end, duration) - start)
        positions[entry_path] = np.interp(times, [first_frame_time, duration], [0, math.nextafter(1, 0)])
    for entry_paths in batched(positions, max(1, _MAX_FRAMES_PER_PASS // backbone.frame_count), strict=False):
        distinct_positions = np.unique([positions[entry_path] for entry_path in entry_paths])
        sample = source.sample(distinct_positions.tolist(), backbone.image_size)
        file.verify_unchanged()
        for entry_path in entry_paths:
            indices = sample.indices[np.searchsorted(distinct_positions, positions[entry_path])]
            segment_sample = FrameSample.from_frames(list(sample.frames[indices]))
            features = extract_features(backbone, segment_sample) | {"motion": compute_motion_features(segment_sample)}
            write_entry(entry_path, origin, [features])
            results[entry_path] = CacheEntry(entry_path, origin, view_count=1)
    return results
