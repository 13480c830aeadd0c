"""Build a data set: cached clips, their captions, a split and a vocabulary."""

import hashlib
import logging
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from video2text.annotations.labels import Labels
from video2text.annotations.matching import MatchedClip, format_name_list
from video2text.annotations.reader import read_labels
from video2text.annotations.splits import add_msvd_splits
from video2text.backbones import ARRAY_BACKBONE, BACKBONES, find_backbone
from video2text.errors import LabelError, MediaError, StoreError
from video2text.features.cache import FeatureCache
from video2text.features.paired_entry import AnyEntry
from video2text.features.segment_cache import extract_segments
from video2text.features.training_entries import TrainingEntries, list_training_entries
from video2text.models.configs import Recipe
from video2text.text.vocabulary import SPECIAL_TOKENS, Vocabulary
from video2text.training.batching import Example
from video2text.training.caption_lengths import filter_captions_by_length
from video2text.training.label_discovery import find_labels
from video2text.training.request import DEFAULT_CACHE, TrainingRequest
from video2text.training.splitting import draw_validation_clips, get_validation_fraction, select_clip_ids

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Dataset:
    training: dict[str, Example]
    """By the clip's absolute path, followed by `#t=START,END` for a segment."""
    validation: dict[str, Example]
    vocabulary: Vocabulary
    fingerprint: str

    def compute_digest(self) -> str:
        """Hash what training depends on, except the clips' directories. Checkpoints store the result."""
        splits = [
            [(Path(name).name, example.captions) for name, example in examples.items()]
            for examples in (self.training, self.validation)
        ]
        return hashlib.sha256(ascii((splits, self.vocabulary.tokens, self.fingerprint)).encode()).hexdigest()


def build_dataset(request: TrainingRequest, recipe: Recipe, known_tokens: Sequence[str] = SPECIAL_TOKENS) -> Dataset:
    """Build the data set of a run. `known_tokens` is the vocabulary of a model that is being fine-tuned."""
    backbone_name = recipe.model.backbone
    listing = _list_entries(request, backbone_name)
    options = request.label_options
    labels = read_labels(request.captions, options) if request.captions else find_labels(listing, options)
    matches = listing.match_captions(labels)
    add_msvd_splits(labels, (clip_id for clip_ids in matches.values() for clip_id in clip_ids))
    training_ids, validation_ids = select_clip_ids(labels, request)
    matches = _select_matches(listing, labels, matches, training_ids | (validation_ids or set()))
    fingerprint = _check_fingerprint([listing.entries[clip.path] for clip in matches], backbone_name)
    entries = _get_clip_entries(listing, list(matches), backbone_name)
    clips = {clip.name: clip for clip in sorted(entries, key=lambda clip: (Path(clip.path).name, clip))}
    references = {name: labels.get_captions(matches[clip]) for name, clip in clips.items()}
    captions = filter_captions_by_length(references, recipe.model)

    if validation_ids is None:
        # Copies of a file, and segments of a video, must not be on both sides.
        is_grouped = request.split_seed is None
        groups = {
            name: (is_grouped and listing.entries[clip.path].origin.content_id) or clip.path
            for name, clip in clips.items()
            if captions[name]
        }
        fraction = get_validation_fraction(request, recipe.training, len(groups))
        training, validation = draw_validation_clips(groups, fraction, request.split_seed or 0)
    else:
        validation = [name for name, clip in clips.items() if validation_ids.intersection(matches[clip])]
        training = [name for name, clip in clips.items() if captions[name] and validation_ids.isdisjoint(matches[clip])]
        if not (training and validation):
            raise LabelError(f"{labels.path}: no cached clip is left to {'validate' if training else 'train'} on")
    training_captions = (caption for name in training for caption in captions[name])
    vocabulary = Vocabulary.from_captions(training_captions, recipe.model.vocabulary, known_tokens)

    def build_examples(names: list[str]) -> dict[str, Example]:
        return {
            name: Example(entries[clips[name]], list(map(vocabulary.encode, captions[name])), references[name])
            for name in names
        }

    return Dataset(build_examples(training), build_examples(validation), vocabulary, fingerprint)


def _list_entries(request: TrainingRequest, backbone_name: str) -> TrainingEntries:
    cache = request.cache or DEFAULT_CACHE
    listing = list_training_entries(cache, backbone_name)
    if changed := listing.changed_sources:
        message = f"{len(changed)} clips have changed since `extract`, and are left out: {format_name_list(changed)}"
        if not listing.entries:
            raise StoreError(f"{message}; run `extract` again")
        log.warning("%s; run `extract` again to include them", message)
    if listing.entries:
        return listing
    other_entries = next(filter(None, (FeatureCache(cache, name).list_entries() for name in BACKBONES)), [])
    roots = sorted({entry.origin.root for entry in other_entries})
    command = [
        "python",
        "-m",
        "video2text.extract",
        *(roots or [str(request.captions.parent) if request.captions else "videos/"]),
    ]
    command += ["--backbone", backbone_name] * (backbone_name != ARRAY_BACKBONE) + ["--cache", str(cache)]
    raise StoreError(f"{cache} has no {backbone_name} features. Extract them with:\n  {shlex.join(command)}")


def _select_matches(
    listing: TrainingEntries, labels: Labels, matches: dict[MatchedClip, list[str]], clip_ids: set[str]
) -> dict[MatchedClip, list[str]]:
    """Keep the matches of `clip_ids`, and warn of clips without a caption and captions without a clip."""
    matched_paths = {clip.path for clip in matches}
    if uncaptioned := [Path(path).name for path in listing.entries if path not in matched_paths]:
        log.warning("%d clips have no caption: %s", len(uncaptioned), format_name_list(uncaptioned))
    if uncached := sorted(clip_ids.difference(*matches.values())):
        log.warning("%d captioned clips are not in the cache: %s", len(uncached), format_name_list(uncached))
    if selected := {clip: matched_ids for clip, matched_ids in matches.items() if clip_ids.intersection(matched_ids)}:
        return selected
    raise LabelError(f"{labels.path}: no caption to train on belongs to a cached clip")


def _get_clip_entries(
    listing: TrainingEntries, clips: list[MatchedClip], backbone_name: str
) -> dict[MatchedClip, AnyEntry]:
    """Extract the segments that are not cached yet. One that fails is logged as an error and left out."""
    entries = {clip: listing.entries[clip.path] for clip in clips if not clip.is_segment}
    segments = [clip for clip in clips if clip.is_segment]
    results = extract_segments(backbone_name, [(listing.entries[path], start, end) for path, start, end in segments])
    for segment, result in zip(segments, results, strict=True):
        if isinstance(result, MediaError):
            log.error("%s", result)
        else:
            entries[segment] = result
    if not entries:
        raise LabelError("none of the captioned segments can be read")
    return entries


def _check_fingerprint(entries: list[AnyEntry], backbone_name: str) -> str:
    """Return the fingerprint that all entries must share."""
    expected = backbone.fingerprint if (backbone := find_backbone(backbone_name)) else entries[0].origin.fingerprint
    if mismatched := [entry.origin for entry in entries if entry.origin.fingerprint != expected]:
        raise StoreError(
            f"{format_name_list([origin.source for origin in mismatched])}: cached as {mismatched[0].fingerprint}, "
            f"which cannot be mixed with {expected}; extract them again"
        )
    return expected
