"""A language model's verdicts on generated captions of images and video frames that are left out of training."""

import csv
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from builtin.sources import CAPTIONS_DIRECTORY, Source, read_coco_references
from scoring_sets import read_references


class Verdict(NamedTuple):
    """One row of `verdicts.tsv`.

    Attributes:
        file: An image or a video.
        frame_index: An index into `feature_store.VIDEO_POSITIONS`; 0 for an image.
        words: The caption.
        false_words: Empty if the caption is true. It holds no word of the caption if that is broken English.
    """

    file: Path
    frame_index: int
    words: list[str]
    false_words: list[str]

    def mark_false_tokens(self) -> list[bool]:
        """Return whether each word is false, and then whether the caption is faulty as a whole."""
        is_false = [word in self.false_words for word in self.words]
        return [*is_false, bool(self.false_words) and not any(is_false)]


def read_verdicts(data: Path) -> list[Verdict]:
    """Return the verdicts, with those of one frame adjacent."""
    with (CAPTIONS_DIRECTORY / "verdicts.tsv").open(newline="") as file:
        return [
            Verdict(data / name, int(frame_index), caption.split(), false_words.split())
            for name, frame_index, caption, false_words in csv.reader(file, delimiter="\t")
        ]


def read_verdict_references(data: Path, verdicts: Sequence[Verdict], sources: Sequence[Source]) -> list[list[str]]:
    """Return all the reference captions of each verdict's file."""
    references = defaultdict(list)
    for source in sources:
        references[source.file] += source.references
    public = read_references(data, "MSR-VTT", "train") | read_coco_references(data)
    return [references[verdict.file] or public[verdict.file] for verdict in verdicts]
