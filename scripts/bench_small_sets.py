"""Check that each preset's defaults fit a small training set. It uses the cache that bench_presets.py writes."""

from collections.abc import Iterator
from pathlib import Path

from bench_presets import RUNS, generate_cached_captions
from measuring import create_parser, print_table, run_command
from scoring_sets import DATASETS, read_references
from video2text.evaluation.scores import compute_scores
from video2text.models.presets import PRESETS


def measure_presets(data: Path, work: Path, selected_names: list[str]) -> Iterator[list[object]]:
    runs = [(preset, name, 100) for preset, backbone, name in RUNS if backbone == PRESETS[preset].model.backbone]
    split_file, model, cache = work / "small-set.txt", work / "small-set", work / "cache"
    for preset, dataset_name, file_count in [("msvd-lstm", "MSR-VTT", 20), *runs]:
        if selected_names and f"{preset}-{file_count}" not in selected_names:
            continue
        files = dict(list(read_references(data, dataset_name, "train").items())[:file_count])
        split_file.write_text("\n".join(file.name for file in files))
        flags = "--captions", data / DATASETS[dataset_name].caption_file, "--cache", cache, "--split", split_file
        seconds = run_command("train", "--preset", preset, *flags, "--out", model, "--overwrite").seconds
        hypotheses = generate_cached_captions(model, files, cache)
        cider = compute_scores(hypotheses, list(files.values()))["cider"]
        yield [
            f"`{preset}`",
            f"{file_count} of {dataset_name}",
            len(set(hypotheses)),
            f"{cider:.0f}",
            f"{seconds:.0f} s",
        ]


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--only", nargs="+", default=[], metavar="PRESET-COUNT")
    args = parser.parse_args()
    header = "preset", "files", "distinct captions", "CIDEr on those files", "training time"
    print_table(header, measure_presets(args.data, args.work, args.only))


if __name__ == "__main__":
    main()
