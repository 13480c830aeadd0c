"""Choose the clips to score, and pair each with its references and with the caption from each predictions file."""

import logging
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from video2text.annotations.caption_cells import split_string
from video2text.annotations.labels import TEST_SPLIT, ClipSegment, Labels
from video2text.annotations.matching import format_name_list, match_clips
from video2text.annotations.options import NO_SEPARATOR, LabelOptions
from video2text.annotations.parse_error import ParseError
from video2text.annotations.reader import read_labels
from video2text.annotations.splits import add_msvd_splits, select_split
from video2text.errors import LabelError

log = logging.getLogger(__name__)

_MIN_TEMPORAL_IOU = 0.5


@dataclass(frozen=True)
class EvaluationClip:
    """A clip to score.

    Attributes:
        name: Its id in the caption file.
        references: Its reference captions.
        hypotheses: Its caption in each predictions file, or an empty string if that has none.
        media_paths: Where its file may be, in order of preference.
        start: The start of the segment, in seconds.
        end: The end of the segment, or infinity.
    """

    name: str
    references: list[str]
    hypotheses: list[str]
    media_paths: list[Path]
    start: float = 0.0
    end: float = math.inf


@dataclass(frozen=True)
class Pairing:
    """The clips to score, and for each predictions file the names of the expected clips that it lacks."""

    clips: list[EvaluationClip]
    missing: list[list[str]]
    split: str | None
    omitted_count: int


@dataclass(frozen=True)
class _Prediction:
    path: str
    caption: str


type _Matches = dict[tuple[str, ...], _Prediction]
"""Each prediction, by the ids of the labels that it is scored against."""


def read_predictions(path: Path) -> Labels:
    """Read a predictions file, in which a cell of several lines or sentences is one caption."""
    predictions = read_labels(path, LabelOptions(caption_separator=NO_SEPARATOR))
    if not predictions.predicted:  # another program's output, in which a cell may be a list literal
        try:
            parsed = {
                clip_id: [caption for cell in cells for caption in split_string(cell)]
                for clip_id, cells in predictions.captions.items()
            }
        except ParseError as error:
            raise LabelError(f"{path}: {error}") from error
        predictions.captions = {clip_id: captions for clip_id, captions in parsed.items() if captions}
    return predictions


def pair_predictions(
    predictions: Sequence[Labels], labels: Labels, split: str | None = None, allow_missing: bool = False
) -> Pairing:
    """Pair predictions with references, so that every file is scored on the same clips.

    Args:
        predictions: The content of each predictions file.
        labels: The references.
        split: As for `select_split`; `msvd` is MSVD's test split. By default, every split that has a prediction.
        allow_missing: Whether to leave out the clips that any file lacks. Otherwise they get an empty hypothesis.

    Returns:
        At least one clip, in the order of `labels`.
    """
    matches = [_match_predictions(file, labels) for file in predictions]
    predicted = [{clip_id for ids in file_matches for clip_id in ids} for file_matches in matches]
    expected, split = _select_expected_clips(labels, split, set().union(*predicted))
    for file, predicted_ids in zip(predictions, predicted, strict=True):
        if predicted_ids.isdisjoint(expected):
            raise LabelError(
                f"{file.path}: no prediction is for a clip of {labels.path}" + f" in {split}" * bool(split)
            )

    # Ids that name one file, such as `a` and `videos/a.avi`, are one clip.
    groups: dict[str, tuple[str, ...]] = {}
    for file, file_matches in zip(predictions, matches, strict=True):
        for ids in file_matches:
            if any(groups.setdefault(clip_id, ids) != ids for clip_id in ids):
                raise LabelError(
                    f"{file.path}: cannot be paired with the files before it, as they divide "
                    f"{labels.get_file_id(ids[0])} into clips differently; evaluate them separately"
                )
    clips: list[EvaluationClip] = []
    missing: list[list[str]] = [[] for _ in predictions]
    expected_groups = dict.fromkeys(groups.get(clip_id, (clip_id,)) for clip_id in expected)
    for clip_ids in expected_groups:
        found = [file_matches.get(clip_ids) for file_matches in matches]
        segment = labels.segments.get(clip_ids[0]) if len(clip_ids) == 1 else None
        file_id = labels.get_file_id(clip_ids[0])
        name = segment.clip_id if segment else file_id
        for names, prediction in zip(missing, found, strict=True):
            if not prediction:
                names.append(name)
        if all(found) or not allow_missing:
            paths = [
                directory / prediction.path
                for file, prediction in zip(predictions, found, strict=True)
                if prediction
                for directory in (Path(), file.path.parent)
            ]
            clips.append(
                EvaluationClip(
                    name,
                    labels.get_captions(list(clip_ids)),
                    [prediction.caption if prediction else "" for prediction in found],
                    paths,
                    *((segment.start, segment.end) if segment else ()),
                )
            )
    if not clips:
        raise LabelError(f"no clip has a prediction in all of {format_name_list([str(f.path) for f in predictions])}")
    return Pairing(clips, missing, split, len(expected_groups) - len(clips))


def _select_expected_clips(labels: Labels, split: str | None, predicted: set[str]) -> tuple[list[str], str | None]:
    """Return the ids of the clips that must have a prediction, and the name of their split."""
    add_msvd_splits(labels, predicted)
    splits = {labels.splits.get(clip_id) for clip_id in predicted}
    if not split and labels.is_msvd and len(splits) > 1 and TEST_SPLIT in splits:
        log.info("Scoring the test split of MSVD; choose other clips with --split")
        split = TEST_SPLIT
    if split:
        return select_split(labels, split, msvd_split=TEST_SPLIT), split
    names = sorted(name or "(none)" for name in splits)
    if len(names) > 1:
        log.warning("scoring the splits %s together; choose one with --split", " and ".join(names))
    clip_ids = [clip_id for clip_id in labels.captions if labels.splits.get(clip_id) in splits]
    return clip_ids, ",".join(names) if any(splits) else None


def _match_predictions(predictions: Labels, labels: Labels) -> _Matches:
    if repeated := [clip_id for clip_id, captions in predictions.captions.items() if len(set(captions)) > 1]:
        raise LabelError(f"{predictions.path}: more than one caption for {format_name_list(repeated)}")
    by_path: dict[str, list[str]] = defaultdict(list)
    for clip_id in predictions.captions:
        by_path[predictions.get_file_id(clip_id)].append(clip_id)

    def select_last_copy(paths: list[str]) -> list[str]:
        """Resolve a tie between the rows of a file that was moved."""
        content_ids = {predictions.content_ids.get(path) for path in paths}
        return paths[-1:] if len(content_ids) == 1 and None not in content_ids else paths

    labelled_clips = match_clips(by_path, labels, select_last_copy)
    matches: _Matches = {}
    pooled: dict[str, list[str]] = defaultdict(list)
    for clip, clip_ids in labelled_clips.items():
        prediction_ids = by_path[clip.path]
        segments = [predictions.segments[i] for i in prediction_ids if i in predictions.segments]
        if clip.is_segment and segments:
            best = max(segments, key=lambda segment: _compute_temporal_iou(segment, clip.start, clip.end))
            if _compute_temporal_iou(best, clip.start, clip.end) >= _MIN_TEMPORAL_IOU:
                matches[tuple(clip_ids)] = _Prediction(clip.path, predictions.captions[best.clip_id][0])
        elif clip.path in predictions.captions or len(segments) == 1:
            pooled[clip.path] += clip_ids
        else:
            raise LabelError(
                f"{predictions.path}: more than one caption for {clip.path}, whose references in {labels.path} "
                "describe the whole file"
            )
    for path, clip_ids in pooled.items():
        prediction_id = path if path in predictions.captions else by_path[path][0]
        matches[tuple(clip_ids)] = _Prediction(path, predictions.captions[prediction_id][0])

    if untimed := [path for path, clip_ids in pooled.items() if not labels.segments.keys().isdisjoint(clip_ids)]:
        log.warning(
            "%s: %d predictions are for a whole file, and are scored against the references of all its segments: %s",
            predictions.path,
            len(untimed),
            format_name_list(untimed),
        )
    labelled_paths = {clip.path for clip in labelled_clips}
    labelled_content = {predictions.content_ids.get(path) for path in labelled_paths} - {None}
    if unlabelled := [
        path
        for path in by_path
        if path not in labelled_paths and predictions.content_ids.get(path) not in labelled_content
    ]:
        log.warning(
            "%s: %d predictions have no reference, and are not scored: %s",
            predictions.path,
            len(unlabelled),
            format_name_list(unlabelled),
        )
    return matches


def _compute_temporal_iou(segment: ClipSegment, start: float, end: float) -> float:
    """Compute intersection over union. An infinite end is taken to equal the other end."""
    ends = [time for time in (segment.end, end) if math.isfinite(time)] or [max(segment.start, start) + 1]
    intersection = min(ends) - max(segment.start, start)
    return intersection / (max(ends) - min(segment.start, start)) if intersection > 0 else 0.0
