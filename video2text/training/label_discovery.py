"""Find the caption file of the cached clips when the user names none."""

import logging
from pathlib import Path

from video2text.annotations.labels import TRAIN_SPLIT, Labels
from video2text.annotations.matching import format_name_list
from video2text.annotations.options import LabelOptions
from video2text.annotations.reader import CAPTION_SUFFIXES, read_labels
from video2text.errors import LabelError, UsageError
from video2text.features.training_entries import TrainingEntries

log = logging.getLogger(__name__)

_MAX_REPORTED_ERRORS = 5


def find_labels(listing: TrainingEntries, options: LabelOptions) -> Labels:
    """Read the one file, in or beside the extracted directories, that has captions for the clips."""
    roots = {Path(entry.origin.root) for entry in listing.entries.values()}
    directories = sorted(roots | {root.parent for root in roots})
    paths = [path for directory in directories for path in sorted(directory.glob("[!.]*"))]
    candidates, errors = [], []
    for path in (path for path in paths if path.suffix.lower() in CAPTION_SUFFIXES and path.is_file()):
        try:
            labels = read_labels(path, options)
            matches = listing.match_captions(labels)
        except LabelError as error:
            errors.append(f"\n  {error}")
            continue
        pairs = {(clip, text) for clip, ids in matches.items() for text in labels.get_captions(ids)}
        if pairs and not labels.predicted:
            candidates.append((labels, pairs))
    candidates = [candidate for candidate in candidates if TRAIN_SPLIT in candidate[0].splits.values()] or candidates
    # A file whose captions are a subset of another's, as Kaggle's are for Flickr8k, is not ambiguous.
    for labels, pairs in candidates:
        if all(other_pairs <= pairs for _, other_pairs in candidates):
            log.info("Captions: %s", labels.path)
            return labels
    if candidates:
        names = format_name_list([str(labels.path) for labels, _ in candidates])
        raise UsageError(f"more than one file has captions for these clips: {names}; choose with --captions")
    raise LabelError(
        f"no captions for these clips in {format_name_list(list(map(str, directories)))}; "
        f"name the file with --captions{''.join(errors[:_MAX_REPORTED_ERRORS])}"
    )
