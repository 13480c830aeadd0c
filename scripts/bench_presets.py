"""Train every preset with its defaults, and print the table of docs/presets.md.

A model that is already in WORK is scored without training. A full run takes about two hours on two cores.
"""

import csv
import json
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from itertools import batched
from pathlib import Path
from statistics import fmean, median

import video2text
from measuring import create_parser, describe_machine, measure_seconds, print_table, run_command
from scoring_sets import DATASETS, read_references
from video2text.evaluation.cider import compute_cider
from video2text.evaluation.scores import compute_scores, tokenize_corpus
from video2text.features.cache import CacheEntry, FeatureCache
from video2text.features.extraction import Features
from video2text.media.discovery import resolve_path
from video2text.models.serialization import contains_model

RUNS = [
    ("msvd-lstm", "vgg16", "MSR-VTT"),
    ("attend-video", "siglip", "MSR-VTT"),
    ("transformer", "siglip", "Flickr8k"),
    ("show-tell", "resnet50", "Flickr8k"),
    ("attend-gru", "resnet50", "Flickr8k"),
    ("transformer", "efficientnet_b0", "Flickr8k"),
    ("merge-bilstm", "inception_v3", "Flickr8k"),
]
"""The preset, the backbone and the data set of each row."""


def train_preset(data: Path, work: Path, preset: str, backbone: str, dataset_name: str) -> Path:
    """Return the model directory, after training the model if it does not exist."""
    layout, model = DATASETS[dataset_name], work / f"{preset}-{backbone}"
    if not contains_model(model):
        flags = "--backbone", backbone, "--cache", work / "cache"
        run_command("extract", data / layout.media_directory, *flags)
        result = run_command(
            "train", "--preset", preset, *flags, "--captions", data / layout.caption_file, "--out", model
        )
        (model / "peak.json").write_text(json.dumps(result.peak_megabytes))
    return model


def read_epoch_seconds(model: Path) -> list[float]:
    with (model / "history.csv").open() as history:
        return [float(row["seconds"]) for row in csv.DictReader(history)]


def read_cached_features(
    files: Iterable[Path], cache: Path, backbone: str, names: Collection[str]
) -> Iterator[Features]:
    feature_cache = FeatureCache(cache, backbone)
    return (CacheEntry.open(feature_cache.get_entry_path(resolve_path(file))).read(names) for file in files)


def generate_cached_captions(model: Path, files: Iterable[Path], cache: Path) -> list[str]:
    decoder = video2text.load(model).decoder
    clips = read_cached_features(files, cache, decoder.model.config.backbone, decoder.input_names)
    return [hypotheses[0].text for batch in batched(clips, 25, strict=False) for hypotheses in decoder.generate(batch)]


def score_best_constant_caption(training_captions: dict[Path, list[str]], references: list[list[str]]) -> float:
    """Return the highest CIDEr that one of the 40 most widespread training captions gets as every clip's caption."""
    clip_counts = Counter(text for texts in training_captions.values() for text in set(texts))
    return max(
        fmean(compute_cider(*tokenize_corpus([text] * len(references), references)))
        for text, _ in clip_counts.most_common(40)
    )


def measure_presets(
    data: Path, work: Path, selected_names: list[str], control_scores: dict[str, float]
) -> Iterator[list[object]]:
    """Yield a row for each run, and add the CIDEr of `msvd-lstm`'s controls to `control_scores`."""
    for preset, backbone, dataset_name in RUNS:
        if selected_names and f"{preset}-{backbone}" not in selected_names:
            continue
        model = train_preset(data, work, preset, backbone, dataset_name)
        files, captioner = read_references(data, dataset_name), video2text.load(model)
        hypotheses, references = generate_cached_captions(model, files, work / "cache"), list(files.values())
        scores = compute_scores(hypotheses, references)
        if preset == "msvd-lstm":
            shifted_scores = compute_scores(hypotheses[1:] + hypotheses[:1], references)
            control_scores["another clip's features"] = shifted_scores["cider"]
            training_captions = read_references(data, dataset_name, "train")
            control_scores["the best constant caption"] = score_best_constant_caption(training_captions, references)
        epoch_seconds = read_epoch_seconds(model)
        captioner.caption(next(iter(files)))
        caption_seconds = median(measure_seconds(partial(captioner.caption, file)) for file in list(files)[1:12])
        yield [
            f"`{preset}`",
            backbone,
            dataset_name,
            *(f"{scores[metric]:.1f}" for metric in ("bleu4", "rouge_l", "cider")),
            f"{len(epoch_seconds)} × {min(epoch_seconds):.0f} s",
            f"{1000 * caption_seconds:.0f} ms",
            f"{json.loads((model / 'peak.json').read_text()) / 1024:.1f} GB",
        ]


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--only", nargs="+", default=[], metavar="PRESET-BACKBONE")
    args = parser.parse_args()
    print(describe_machine())
    control_scores: dict[str, float] = {}
    header = "preset", "backbone", "data", "BLEU-4", "ROUGE-L", "CIDEr", "epochs × fastest", "a caption", "peak memory"
    print_table(header, measure_presets(args.data, args.work, args.only, control_scores))
    print_table(
        ("control for `msvd-lstm`", "CIDEr"), ((name, f"{cider:.1f}") for name, cider in control_scores.items())
    )


if __name__ == "__main__":
    main()
