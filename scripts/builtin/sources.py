"""The training clips of the built-in model: public data outside the scoring sets, and the captions in `captions/`."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from scoring_sets import read_references
from video2text.annotations.reader import read_labels

type Tokens = tuple[str, ...]

CAPTIONS_DIRECTORY = Path(__file__).with_name("captions")


@dataclass(frozen=True)
class SourceKind:
    """How the sources of one data set are trained on.

    Attributes:
        style: The style token of their captions.
        repeat_count: How often each source occurs in an epoch on average, with one caption each time.
        policy_weight: Each source's relative sampling probability in the policy-gradient stage.
        memory_fraction: The fraction of the sources that get a row in the retrieval memory.
        is_embedded: Whether SigLIP's text encoder is run on each source's `main_caption`.
    """

    style: str
    repeat_count: float
    policy_weight: float
    memory_fraction: float = 0.0
    is_embedded: bool = False


# A language model wrote the "plain" captions, which state only what is visible.
LABELLED = SourceKind("plain", 6, policy_weight=2.5, memory_fraction=1.0, is_embedded=True)
LABELLED_COCO = SourceKind("plain", 3.5, policy_weight=1.3, memory_fraction=0.2)
LABELLED_ACTION = SourceKind("plain", 4, policy_weight=1, memory_fraction=0.5)
WRITTEN = SourceKind("plain", 4, policy_weight=0.4, memory_fraction=1.0, is_embedded=True)
SYNTHETIC = SourceKind("plain", 4, policy_weight=1)
COCO_IMAGE = SourceKind("coco", 2.5, policy_weight=1)
COCO_TEXT = SourceKind("coco", 0.4, policy_weight=0.14, memory_fraction=0.04)
FLICKR_TEXT = SourceKind("flickr", 0.7, policy_weight=0.2, memory_fraction=0.1)
MSVD_TEXT = SourceKind("msvd", 12, policy_weight=5, memory_fraction=1.0, is_embedded=True)
MSRVTT_FRAME = SourceKind("msrvtt", 4, policy_weight=2)
MSRVTT_TEXT = SourceKind("msrvtt", 0.7, policy_weight=0.3)
VATEX_TEXT = SourceKind("vatex", 1.2, policy_weight=0.3, memory_fraction=0.2)
STYLES = "plain", "coco", "flickr", "msvd", "msrvtt", "vatex"


@dataclass
class Source:
    """One training clip or image.

    Attributes:
        kind: Its data set.
        references: Its captions as they were written.
        file: None if only its captions are used.
        captions: The distinct captions that the decoding constraints allow, in descending order of agreement.
        agreement_scores: Each caption's mean similarity to the clip's other captions.
    """

    kind: SourceKind
    references: list[str]
    file: Path | None = None
    captions: tuple[Tokens, ...] = ()
    agreement_scores: tuple[float, ...] = ()

    @property
    def main_caption(self) -> str:
        """The first caption of a plain source, which was written as the most obvious, and otherwise the best."""
        return self.references[0] if self.kind.style == "plain" else " ".join(self.captions[0])


def read_sources(data: Path) -> list[Source]:
    """Read every source. Of COCO, those in `coco.tsv` have their image, and the rest their captions only."""
    labelled = [
        Source(kind, texts, data / template.format(image_id))
        for kind, name, template in (
            (LABELLED, "msrvtt_frames", "msrvtt/frames/{}.jpg"),
            (LABELLED, "imagenet", "imagenet/{}.JPEG"),
            (LABELLED_COCO, "coco", "karpathy/train2017/{}.jpg"),
            (LABELLED_ACTION, "stanford40", "stanford40/JPEGImages/{}.jpg"),
        )
        for image_id, texts in _read_captions(CAPTIONS_DIRECTORY / f"{name}.tsv").items()
    ]
    sources = [
        *labelled,
        *_read_coco(data, {source.file for source in labelled}),
        *_read_msrvtt(data),
        *_read_msvd(data),
    ]
    flickr = read_references(data, "Flickr8k", "train")
    sources += [Source(FLICKR_TEXT, texts) for texts in flickr.values()]
    for path in sorted((data / "vatex").glob("*.json")):
        sources += [Source(VATEX_TEXT, texts) for texts in _read_captions(path).values()]

    written = [text for texts in read_action_captions(data).values() for text in texts]
    for name in "people.txt", "scenes.txt":
        written += (CAPTIONS_DIRECTORY / name).read_text().splitlines()
    return sources + [Source(WRITTEN, [text]) for text in dict.fromkeys(written)]


def read_action_captions(data: Path) -> dict[str, list[str]]:
    """Return the captions of each action class, by its name. `actions.tsv` identifies a class by its list and line."""
    names = {
        f"{list_name}-{line_number}": name
        for list_name in ("kinetics700", "moments")
        for line_number, name in enumerate((data / f"classes/{list_name}.txt").read_text().splitlines(), start=1)
    }
    return {names[class_id]: texts for class_id, texts in _read_captions(CAPTIONS_DIRECTORY / "actions.tsv").items()}


def read_coco_references(data: Path) -> dict[Path, list[str]]:
    """Return the captions of Karpathy's training split, without the images of the small scoring set."""
    captions = _read_captions(data / "karpathy/captions_train.json")
    names = captions.keys() - _read_captions(data / "coco/captions_val2017.json").keys()
    return {data / "karpathy/train2017" / name: captions[name] for name in sorted(names)}


def _read_captions(path: Path) -> dict[str, list[str]]:
    return read_labels(path).captions


def _read_coco(data: Path, labelled_files: Collection[Path | None]) -> Iterator[Source]:
    for file, texts in read_coco_references(data).items():
        yield Source(COCO_IMAGE, texts, file) if file in labelled_files else Source(COCO_TEXT, texts)


def _read_msrvtt(data: Path) -> list[Source]:
    """Leave out all the clips that have a video file: they are for tuning and scoring."""
    excluded_names, sources = _read_captions(data / "msrvtt/videodatainfo.json"), []
    for name, texts in _read_captions(data / "msrvtt/other_captions.tsv").items():
        if name not in excluded_names:
            frame = data / f"msrvtt/frames/{name}.jpg"
            sources.append(Source(MSRVTT_FRAME, texts, frame) if frame.exists() else Source(MSRVTT_TEXT, texts))
    return sources


def _read_msvd(data: Path) -> list[Source]:
    captions = {Path(name).stem: texts for name, texts in _read_captions(data / "msvd/training_label.json").items()}
    captions |= _read_captions(data / "msvd/corpus.txt")  # where both have a clip, the corpus has more captions
    scoring_names = {Path(name).stem for name in _read_captions(data / "msvd/dev/testing_label.json")}
    return [Source(MSVD_TEXT, texts) for name, texts in captions.items() if name not in scoring_names]
