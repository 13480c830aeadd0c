"""Caption a long video segment by segment, as text, subtitles, a table or chapters."""

import argparse
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from video2text.cli import analysis_options, command, console, options, outcomes
from video2text.errors import MediaError, UsageError
from video2text.media.discovery import AUDIO_SUFFIXES, MOVING_IMAGE_SUFFIXES, discover_files
from video2text.writers.subtitles import SEGMENT_FORMATTERS, SUBTITLE_CONTENTS, FormatOptions
from video2text.writers.timeline_files import SUMMARY, TimelineFiles

if TYPE_CHECKING:
    from video2text.captioning.segments import CaptionSegment

_SINGLE_VIDEO_FORMATS = "vtt", "srt", "chapters"


def main(argv: Sequence[str] | None = None) -> int:
    parser = command.create_parser("timeline", __doc__)
    options.add_paths_argument(parser)
    options.add_model_argument(parser)
    options.add_device_argument(parser)
    options.add_beam_argument(parser)
    parser.add_argument("--format", choices=SEGMENT_FORMATTERS, help="default: txt, or vtt with --write")
    parser.add_argument(
        "--subtitles", choices=SUBTITLE_CONTENTS, help="what vtt and srt hold (default with --speech: both)"
    )
    parser.add_argument("--write", action="store_true", help="save a file beside each video that has none")
    parser.add_argument("--overwrite", action="store_true", help="with --write, replace existing files")
    parser.add_argument(
        "--every",
        type=options.create_range_parser(float, 0.1),
        metavar="SECONDS",
        help="caption fixed intervals instead of shots",
    )
    parser.add_argument("--summary", action="store_true", help="end with a short paragraph; --write saves it too")
    parser.add_argument("--summariser", choices=("join", "t5"), default="join", help="default: %(default)s")
    options.add_scheduler_argument(parser)
    analysis_options.add_analysis_arguments(parser)
    return command.execute_command(parser, run, argv)


def run(args: argparse.Namespace) -> None:
    from video2text.captioning.segments import describe_parts

    _resolve_output_arguments(args)
    analysis = analysis_options.parse_analysis_options(args)
    discovery = discover_files(args.paths, MOVING_IMAGE_SUFFIXES | (AUDIO_SUFFIXES if args.speech else frozenset()))
    file_count = len(discovery.files)
    if file_count > 1 and args.format in _SINGLE_VIDEO_FORMATS and not args.write:
        raise UsageError(f"{file_count} videos cannot share one {args.format} file; add --write")
    describe_file = partial(
        describe_parts,
        command.load_captioner(args.model, analysis.endpoint),
        every=args.every,
        beam=args.beam,
        speech=analysis.speech,
        language=analysis.language,
        ocr=analysis.ocr,
        endpoint=analysis.endpoint,
    )
    console.log_errors(*discovery.failures)
    output = _TimelineOutput(args, FormatOptions(tuple(analysis.get_identities()), args.subtitles), discovery.files)
    files = output.pending_files
    counts = outcomes.OutcomeCounts(reused=file_count - len(files))
    errors = _process_files(describe_file, files, output, args.scheduler)
    for error, file in zip(console.show_progress(errors, len(files) if args.write else 0), files, strict=True):
        if error:
            counts.failed += outcomes.report_failure(file, error, discovery)
        else:
            counts.computed += 1
    if discovery.directories:
        kept = f"{counts.reused} kept, " if args.write else ""
        outcomes.log_totals(f"{counts.computed} captioned, {kept}{counts.failed} failed", discovery)


def _resolve_output_arguments(args: argparse.Namespace) -> None:
    if args.overwrite and not args.write:
        raise UsageError("--overwrite requires --write")
    args.format = args.format or ("vtt" if args.write else "txt")
    if args.subtitles and args.format not in ("vtt", "srt"):
        raise UsageError(f"--subtitles requires --format vtt or srt, got {args.format}")
    args.subtitles = args.subtitles or ("both" if args.speech else "descriptions")
    if args.subtitles != "descriptions" and not args.speech:
        raise UsageError(f"--subtitles {args.subtitles} requires --speech")


def _process_files(
    describe_file: Callable[[Path], Iterator[CaptionSegment]],
    files: list[Path],
    output: _TimelineOutput,
    scheduler: str | None,
) -> Iterator[MediaError | None]:
    """Output each file's segments, and yield its error or None. `map_files` converts any decoder error."""
    from video2text.captioning.segments import collect_segments
    from video2text.runtime.parallel import map_files

    if scheduler and files:
        results = map_files(partial(collect_segments, describe_file), map(Path.absolute, files), scheduler)
        for (_, result), file in zip(results, files, strict=True):
            try:
                if isinstance(result, MediaError):
                    raise result
                output.write_segments(file, result)
            except MediaError as error:
                yield error
            else:
                yield None
        return
    for file in files:  # one at a time, so that segments stream in order
        [(_, file_error)] = map_files(lambda path: output.write_segments(path, describe_file(path)), [file])
        yield file_error


class _TimelineOutput:
    """Writes segments and summaries to stdout or, with `--write`, to files.

    Attributes:
        pending_files: The videos that lack an output.
    """

    def __init__(self, args: argparse.Namespace, format_options: FormatOptions, files: list[Path]) -> None:
        self._args, self._format_options = args, format_options
        self._has_headings = len(files) > 1 and args.format == "txt"
        self._files = TimelineFiles([args.format, SUMMARY] if args.summary else [args.format], args.overwrite)
        self._pending_kinds = {file: self._files.select_pending_kinds(file) for file in files if args.write}
        self.pending_files = [file for file in files if not args.write or self._pending_kinds[file]]

    def write_segments(self, file: Path, segments: Iterable[CaptionSegment]) -> None:
        """Output a video's segments; to stdout, each as soon as it is ready."""
        seen_segments: list[CaptionSegment] = []

        def generate_segments() -> Iterator[CaptionSegment]:
            for segment in segments:
                seen_segments.append(replace(segment, embedding=None, middle_frame=None))
                yield segment

        chunks = SEGMENT_FORMATTERS[self._args.format](generate_segments(), str(file), self._format_options)
        if self._args.write:
            self._save_output(file, self._args.format, "".join(chunks))
        else:
            if self._has_headings:
                console.print_result(console.escape_control_characters(file))
            for chunk in chunks:
                console.print_result(chunk.removesuffix("\n"))
                self._format_options = replace(self._format_options, has_csv_header=False)
        outcomes.log_damage(file, seen_segments[-1].damage if seen_segments else None)
        if self._args.summary:
            self._write_summary(file, seen_segments)

    def _write_summary(self, file: Path, segments: list[CaptionSegment]) -> None:
        from video2text.captioning.summarization import summarize_segments

        summary = summarize_segments(segments, self._args.summariser)
        if self._args.write:
            self._save_output(file, SUMMARY, f"{summary}\n")
        if self._args.format == "json":
            console.print_result(json.dumps({"path": str(file), "summary": summary}))
        elif self._args.format == "txt" or self._args.write:
            console.print_result(f"Summary: {console.escape_control_characters(summary)}")
        else:  # stdout is a file of another format
            console.log.info("Summary: %s", summary)

    def _save_output(self, file: Path, kind: str, text: str) -> None:
        if kind in self._pending_kinds[file]:
            console.print_result(console.escape_control_characters(self._files.write_output(file, kind, text)))


if __name__ == "__main__":
    raise SystemExit(main())
