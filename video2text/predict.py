"""Caption videos and images."""

import argparse
import json
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from video2text import limits
from video2text.cli import analysis_options, command, console, options, outcomes
from video2text.errors import MediaError, UsageError
from video2text.writers.records import Record, build_caption_record
from video2text.writers.subtitles import format_timed_line, join_lines

if TYPE_CHECKING:
    from video2text.captioning.analysis_options import AnalysisOptions
    from video2text.captioning.caption import Caption
    from video2text.captioning.captioner import Captioner
    from video2text.media.discovery import DiscoveryResult

_LONG_VIDEO_SECONDS = 60
_DOUBTFUL_CONFIDENCE = 0.5  # more likely wrong than right
_MAX_KEYWORD_COUNT, _SIDECAR_KEYWORD_COUNT = 1000, 10


def main(argv: Sequence[str] | None = None) -> int:
    parser = command.create_parser("predict", __doc__)
    options.add_paths_argument(parser)
    options.add_model_argument(parser)
    options.add_device_argument(parser)
    options.add_beam_argument(parser)
    parser.add_argument(
        "--top",
        type=options.create_range_parser(int, 1, limits.MAX_BEAM_SIZE),
        default=1,
        metavar="N",
        help="give the N best captions for each file",
    )
    parser.add_argument(
        "--keywords",
        type=options.create_range_parser(int, 0, _MAX_KEYWORD_COUNT),
        metavar="N",
        help=f"add up to N objects, places and actions (default: {_SIDECAR_KEYWORD_COUNT} with --sidecar, else none)",
    )
    options.add_json_argument(parser)
    parser.add_argument(
        "--out", type=Path, metavar="FILE", help="also save to a .csv or .jsonl, skipping content that it already has"
    )
    parser.add_argument(
        "--sidecar",
        choices=("xmp", "xmp-stem"),
        help="save the caption and keywords in clip.mp4.xmp (Immich, digiKam) or clip.xmp (xmp-stem; Lightroom)",
    )
    parser.add_argument("--overwrite", action="store_true", help="with --sidecar, replace an existing description")
    parser.add_argument("--attention", type=Path, metavar="PNG", help="plot the attention weights, for one file")
    options.add_scheduler_argument(parser)
    analysis_options.add_analysis_arguments(parser)
    return command.execute_command(parser, run, argv)


def run(args: argparse.Namespace) -> None:
    from video2text.media.discovery import ARRAY_SUFFIXES, AUDIO_SUFFIXES, MEDIA_SUFFIXES, discover_files

    if args.overwrite and not args.sidecar:
        raise UsageError("--overwrite requires --sidecar")
    if args.endpoint and (args.top > 1 or args.beam or args.attention):
        raise UsageError("--top, --beam and --attention apply to a local model, and cannot be used with --endpoint")
    default_keyword_count = _SIDECAR_KEYWORD_COUNT if args.sidecar else 0
    keyword_count = default_keyword_count if args.keywords is None else args.keywords
    analysis = analysis_options.parse_analysis_options(args, keyword_count)
    captioner = command.load_captioner(args.model, analysis.endpoint)
    suffixes = MEDIA_SUFFIXES if captioner.backbone else MEDIA_SUFFIXES | ARRAY_SUFFIXES
    discovery = discover_files(args.paths, suffixes | AUDIO_SUFFIXES if args.speech else suffixes)
    console.log_errors(*discovery.failures)
    if args.attention:
        _save_attention_plot(captioner, discovery.files, args)
    (_caption_into_file if args.out else _caption_files)(captioner, discovery, analysis, args)


def _save_attention_plot(captioner: Captioner, files: list[Path], args: argparse.Namespace) -> None:
    from video2text.captioning.attention import plot_attention
    from video2text.writers.plots import save_figure

    if len(files) != 1:
        raise UsageError(f"--attention requires exactly 1 input file, got {len(files)}")
    if files[0].resolve() == args.attention.resolve():
        raise UsageError(f"--attention {args.attention} would overwrite the input file")
    save_figure(plot_attention(captioner, files[0], args.beam), args.attention)


def _caption_files(
    captioner: Captioner, discovery: DiscoveryResult, analysis: AnalysisOptions, args: argparse.Namespace
) -> None:
    counts, write_sidecar = outcomes.OutcomeCounts(), _create_sidecar_writer(args)
    results = captioner.caption_many(
        discovery.files, beam=args.beam, top=args.top, scheduler=args.scheduler, **vars(analysis)
    )
    for result, file in zip(results, discovery.files, strict=True):
        if isinstance(result, MediaError):
            counts.failed += outcomes.report_failure(file, result, discovery)
            continue
        counts.computed += 1
        record = build_caption_record(file, result, analysis.get_identities())
        _print_record(record, args)
        outcomes.log_damage(file, result.damage)
        _log_caption_notes(file, result, captioner)
        write_sidecar(file, record)
    if discovery.directories:
        outcomes.log_totals(f"{counts.computed} captioned, {counts.failed} failed", discovery)


def _caption_into_file(
    captioner: Captioner, discovery: DiscoveryResult, analysis: AnalysisOptions, args: argparse.Namespace
) -> None:
    from video2text.captioning.captioner import PREVIOUS_BUILTIN_IDENTITIES
    from video2text.media.file_jobs import run_file_jobs
    from video2text.writers.results_file import ResultsFile

    counts, write_sidecar = outcomes.OutcomeCounts(), _create_sidecar_writer(args)
    identity = (analysis.endpoint or captioner).identity
    previous_identities = PREVIOUS_BUILTIN_IDENTITIES if captioner.name == "builtin" and not analysis.endpoint else ()
    with ResultsFile(args.out, identity, analysis.get_identities(), previous_identities) as results_file:
        files = results_file.select_pending_files(discovery.files)
        if current_count := len(discovery.files) - len(files):
            console.log.info("%d files are already in %s", current_count, args.out)
        for file in sorted(set(discovery.files).difference(files)) if args.sidecar else ():
            write_sidecar(file, results_file.get_record(file))
        job_paths = [file.absolute() for file in files] if args.scheduler else files
        caption_file = partial(captioner.caption, beam=args.beam, top=args.top, **vars(analysis))
        file_outcomes = run_file_jobs(caption_file, job_paths, results_file, args.scheduler)
        for outcome, file in zip(console.show_progress(file_outcomes, len(files)), files, strict=True):
            if outcome.error:
                if outcomes.report_failure(file, outcome.error, discovery):
                    counts.failed += 1
                    results_file.add_failure(file, outcome.error)
                continue
            record = results_file.get_record(file)
            _print_record(record, args)
            if outcome.result:
                counts.computed += 1
                outcomes.log_damage(file, outcome.result.damage)
                if outcome.result.text == record["caption"]:  # an extended row keeps its own caption
                    _log_caption_notes(file, outcome.result, captioner)
            else:
                counts.reused += 1
            write_sidecar(file, record)
    if results_file.replaced_count:
        console.log.info(
            "%d rows were of files that have changed; moved to %s",
            results_file.replaced_count,
            results_file.backup_path,
        )
    outcomes.log_totals(
        f"{counts.computed} captioned, {current_count + counts.reused} already in {args.out}, {counts.failed} failed",
        discovery,
    )


def _create_sidecar_writer(args: argparse.Namespace) -> Callable[[Path, Record], None]:
    """Return a function that saves a record as `--sidecar` requests, and logs a failure."""
    if not args.sidecar:
        return lambda *_: None
    from video2text.captioning.caption import BLANK_CAPTION
    from video2text.writers.xmp_sidecar import XmpSidecarWriter

    writer = XmpSidecarWriter(args.sidecar == "xmp-stem", args.overwrite)

    def write_sidecar(file: Path, record: Record) -> None:
        description = None if record["caption"] == BLANK_CAPTION else record["caption"]
        try:
            writer.write_sidecar(file, description, record.get("keywords", ()))
        except MediaError as error:
            console.log_errors(error)

    return write_sidecar


def _print_record(record: Record, args: argparse.Namespace) -> None:
    if args.json:
        console.print_result(json.dumps(record))
        return
    prefix = "" if args.paths == [Path(record["path"])] else f"{record['path']}: "
    lines = [prefix + record["caption"], *(f"  or: {other['caption']}" for other in record.get("alternatives", ()))]
    if record.get("keywords"):
        lines.append(f"  keywords: {', '.join(record['keywords'])}")
    for key in "text", "speech":
        for item in record.get(key, ()):
            text = join_lines(item["text"])  # a still image's text has no times
            lines.append(f"  {key}: {format_timed_line(item['start'], item['end'], text) if item['end'] else text}")
    for line in lines:
        console.print_result(console.escape_control_characters(line))


def _log_caption_notes(file: Path, caption: Caption, captioner: Captioner) -> None:
    from video2text.captioning.caption import BLANK_CAPTION

    if caption.text == BLANK_CAPTION:
        return
    if captioner.model.calibration and caption.confidence < _DOUBTFUL_CONFIDENCE:
        console.log.info("%s: the caption is doubtful (confidence %d%%)", file, 100 * caption.confidence)
    if caption.duration > _LONG_VIDEO_SECONDS:
        console.log.info("%s is long for one sentence; `video2text timeline` captions each segment", file)


if __name__ == "__main__":
    raise SystemExit(main())
