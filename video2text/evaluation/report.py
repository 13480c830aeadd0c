"""Write a comparison as one self-contained HTML page."""

import base64
import glob
import logging
import math
import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import jinja2
import numpy as np
from PIL import Image

from video2text.annotations.matching import get_file_stem, match_files
from video2text.errors import LabelError, MediaError
from video2text.evaluation import plots
from video2text.evaluation.bootstrap import RESAMPLE_COUNT
from video2text.evaluation.comparison import METRIC_TITLES, UNDEFINED_CIDER_REASON, Comparison, build_summary
from video2text.evaluation.pairing import EvaluationClip
from video2text.media.discovery import MEDIA_SUFFIXES, discover_files, is_array_file
from video2text.media.images import encode_jpeg
from video2text.media.reader import open_media
from video2text.media.source import compute_scaled_size, measure_duration
from video2text.runtime.files import write_atomically

log = logging.getLogger(__name__)

_EXAMPLE_COUNT = 5
_FRAME_POSITIONS = np.array([1, 3, 5]) / 6
_FRAME_SIZE = 240


@dataclass(frozen=True)
class _Example:
    """A clip shown in the report. `scores` has one value for each system, and `frames` has data URLs."""

    clip: EvaluationClip
    scores: list[float]
    frames: list[str]


def write_report(
    comparison: Comparison, captions_path: Path, path: Path, media_directories: Sequence[Path] = ()
) -> None:
    """Write the scores, the plots, and the best and worst clips. The page has no script and loads no other file.

    Args:
        comparison: The results.
        captions_path: The file of references. Clips are also searched for beside it, and one directory below.
        path: The HTML file to write.
        media_directories: Where to search for clips that are not at the path in a predictions file.
    """
    metric = "cider" if comparison.systems[0].metrics["cider"].value is not None else "rouge_l"
    scores = np.array([system.metrics[metric].clip_values for system in comparison.systems]).T
    predicted = [index for index, clip in enumerate(comparison.clips) if any(clip.hypotheses)]
    ranking = sorted(predicted, key=lambda index: -scores[index].mean())
    best = ranking[: min(_EXAMPLE_COUNT, math.ceil(len(ranking) / 2))]
    worst = ranking[len(best) :][::-1][:_EXAMPLE_COUNT]
    media_paths = _find_media(
        [comparison.clips[index] for index in best + worst], captions_path.parent, media_directories
    )

    def create_example(index: int) -> _Example:
        clip = comparison.clips[index]
        frames = _read_frames(media_paths[clip.name], clip) if clip.name in media_paths else []
        return _Example(clip, scores[index].tolist(), frames)

    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = environment.from_string(files(__package__).joinpath("report.html").read_text(encoding="utf-8"))
    page = template.render(
        comparison=comparison,
        summaries=[build_summary(comparison, index) for index in range(len(comparison.systems))],
        captions_name=captions_path.name,
        split_name=os.path.basename(comparison.split or ""),  # it may be the path of a clip list
        system_names=_shorten_paths([system.name for system in comparison.systems]),
        metric_titles=METRIC_TITLES,
        ranking_metric=metric,
        undefined_cider_reason=UNDEFINED_CIDER_REASON,
        resample_count=RESAMPLE_COUNT,
        get_system_color=plots.get_system_color,
        corpus_plot=_create_data_url("image/svg+xml", plots.plot_corpus_scores(comparison)),
        clip_plot=_create_data_url("image/svg+xml", plots.plot_clip_scores(comparison, metric)),
        length_plot=_create_data_url("image/svg+xml", plots.plot_caption_lengths(comparison)),
        sections={"Best clips": list(map(create_example, best)), "Worst clips": list(map(create_example, worst))},
    )
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(page, encoding="utf-8", errors="replace")


def is_report_file(path: Path) -> bool:
    """Return True if `path` has the title that `write_report` writes."""
    with path.open("rb") as file:
        return b"<title>Caption evaluation</title>" in file.read(1000)


def _shorten_paths(paths: list[str]) -> dict[str, str]:
    """Map each path to its remainder after the common directory, so that a shared page reveals no home directory."""
    root = os.path.commonpath([Path(path).absolute().parent for path in paths])
    return {path: os.path.relpath(path, root) for path in paths}


def _find_media(clips: list[EvaluationClip], captions_directory: Path, directories: Sequence[Path]) -> dict[str, Path]:
    """Return the file of each clip that has one, by the clip's name."""
    discovery = discover_files(directories)
    for failure in discovery.failures:
        log.warning("%s", failure)
    files_by_stem: dict[str, list[str]] = defaultdict(list)
    for file in map(str, discovery.files):
        files_by_stem[get_file_stem(file)].append(file)
    found = {}
    for clip in clips:
        recorded_path = clip.media_paths[0]
        if existing := [path for path in clip.media_paths if os.path.isfile(path) and not is_array_file(path)]:
            found[clip.name] = existing[0]
            continue
        stem = get_file_stem(str(recorded_path))
        candidates = files_by_stem[stem] or [
            str(path)
            for pattern in ("", "*/")
            for path in captions_directory.glob(f"{pattern}{glob.escape(stem)}.*")
            if path.suffix.lower() in MEDIA_SUFFIXES
        ]
        with suppress(LabelError):  # several files match equally well
            for match in match_files(candidates, [str(recorded_path)]):
                found[clip.name] = Path(match)
    if len(found) < len(clips):
        log.info("The report has no frames for %d clips; give their directory with --media", len(clips) - len(found))
    return found


def _read_frames(path: Path, clip: EvaluationClip) -> list[str]:
    """Return evenly spaced frames of the clip as JPEG data URLs, or none if the file cannot be decoded."""
    try:
        source = open_media(path)
        first_frame = next(iter(source.iter_frames()), None)
        size = compute_scaled_size(first_frame.shape, _FRAME_SIZE) if first_frame else (_FRAME_SIZE, _FRAME_SIZE)
        source, positions = open_media(path), _FRAME_POSITIONS
        if (clip.start > 0 or math.isfinite(clip.end)) and not source.is_still:
            if clip.start >= (duration := measure_duration(source)):
                return []
            positions = (clip.start + positions * (min(clip.end, duration) - clip.start)) / duration
        frames = source.sample(positions.tolist(), _FRAME_SIZE).frames
    except MediaError as error:
        log.warning("%s; the report shows no frames for it", error)
        return []
    images = (np.asarray(Image.fromarray(frame).resize(size)) for frame in frames)
    return [_create_data_url("image/jpeg", encode_jpeg(image)) for image in images]


def _create_data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
