"""Score predictions against reference captions: BLEU-1 to 4, ROUGE-L, CIDEr-D and METEOR, all ×100."""

import argparse
import json
from collections.abc import Callable, Sequence
from pathlib import Path

from video2text.cli import command, console, label_options, options
from video2text.errors import UsageError


def main(argv: Sequence[str] | None = None) -> int:
    parser = command.create_parser("evaluate", __doc__)
    parser.add_argument(
        "predictions",
        nargs="+",
        type=Path,
        metavar="PREDICTIONS",
        help="output of predict --json or --out; each further file is tested against the first",
    )
    parser.add_argument("--captions", type=Path, required=True, metavar="FILE", help="the reference captions")
    parser.add_argument(
        "--split",
        metavar="NAME|LIST",
        help="a split of the data set, msvd for its test split, or a file that lists clips",
    )
    parser.add_argument(
        "--allow-missing",
        action="store_true",
        help="score only the clips that have a prediction (default: score the others as empty captions, and exit 1)",
    )
    parser.add_argument(
        "--similarity", action="store_true", help="add the best cosine similarity to a reference, by all-MiniLM-L6-v2"
    )
    parser.add_argument("--per-clip", type=Path, metavar="FILE.csv", help="write each clip's scores")
    parser.add_argument("--report", type=Path, metavar="FILE.html", help="write a self-contained HTML report")
    parser.add_argument(
        "--media", type=Path, action="append", default=[], metavar="DIR", help="where --report finds clips that moved"
    )
    options.add_json_argument(parser)
    label_options.add_label_arguments(parser)
    return command.execute_command(parser, run, argv)


def run(args: argparse.Namespace) -> None:
    from video2text.annotations.matching import format_name_list
    from video2text.annotations.reader import read_labels
    from video2text.evaluation.comparison import UNDEFINED_CIDER_REASON, build_summary, compare_systems
    from video2text.evaluation.pairing import pair_predictions, read_predictions
    from video2text.evaluation.tables import format_summary, write_per_clip_scores

    _check_output_paths(args)
    predictions = list(map(read_predictions, args.predictions))
    labels = read_labels(args.captions, label_options.get_label_options(args))
    pairing = pair_predictions(predictions, labels, args.split, args.allow_missing)
    comparison = compare_systems(list(map(str, args.predictions)), pairing, args.similarity)

    for index in range(len(comparison.systems)):
        if args.json:
            console.print_result(json.dumps(build_summary(comparison, index)))
        else:
            lines = map(console.escape_control_characters, format_summary(comparison, index))
            console.print_result(("\n" if index else "") + "\n".join(lines))
    for system in comparison.systems:
        if system.missing:
            clip_count = len(comparison.clips) + comparison.omitted_count
            counts = f"{system.name}: {len(system.missing)} of {clip_count} clips have no prediction"
            names = format_name_list(system.missing)
            if args.allow_missing:
                console.log.warning("%s, and are not scored: %s", counts, names)
            else:
                advice = "Predict them, choose the clips with --split, or leave them out with --allow-missing"
                console.log.error("%s, and are scored as empty captions: %s. %s", counts, names, advice)
    if len(comparison.clips) == 1:
        console.log.warning("%s", UNDEFINED_CIDER_REASON)
    if args.per_clip:
        write_per_clip_scores(comparison, args.per_clip)
    if args.report:
        from video2text.evaluation.report import write_report

        write_report(comparison, args.captions, args.report, args.media)


def _check_output_paths(args: argparse.Namespace) -> None:
    inputs = [*args.predictions, args.captions]
    if args.per_clip:
        from video2text.evaluation.tables import is_per_clip_file

        _check_output_path("--per-clip", args.per_clip, [".csv"], inputs, is_per_clip_file)
    if args.report:
        from video2text.evaluation.report import is_report_file

        _check_output_path("--report", args.report, [".html", ".htm"], inputs, is_report_file)


def _check_output_path(
    flag: str, path: Path, suffixes: list[str], inputs: list[Path], is_own_file: Callable[[Path], bool]
) -> None:
    """Reject an output that would replace an input, or any other file that `evaluate` did not write."""
    if path.suffix.lower() not in suffixes:
        raise UsageError(f"{flag} {path}: the name must end in {suffixes[0]}")
    if path.resolve() in [file.resolve() for file in inputs]:
        raise UsageError(f"{flag} {path}: this is also an input; choose another name")
    if path.is_file() and path.stat().st_size and not is_own_file(path):
        raise UsageError(f"{flag} {path}: exists and was not written by {flag}; choose another name")


if __name__ == "__main__":
    raise SystemExit(main())
