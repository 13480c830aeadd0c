"""Index videos and images by shot, for search. A second run processes only new and modified files."""

import argparse
from collections.abc import Sequence
from contextlib import closing

from video2text.cli import analysis_options, command, console, options, outcomes


def main(argv: Sequence[str] | None = None) -> int:
    parser = command.create_parser("index", __doc__)
    options.add_paths_argument(parser)
    options.add_model_argument(parser)
    options.add_index_argument(parser)
    options.add_device_argument(parser)
    options.add_scheduler_argument(parser)
    analysis_options.add_analysis_arguments(parser)
    return command.execute_command(parser, index_files, argv)


def index_files(args: argparse.Namespace) -> None:
    from video2text.retrieval.indexer import Indexer
    from video2text.retrieval.library import Library

    analysis = analysis_options.parse_analysis_options(args)
    captioner = command.load_captioner(args.model, analysis.endpoint)
    with Library(args.index, create=True) as library:
        indexer = Indexer(library.index, captioner, args.paths, analysis)
        console.log_errors(*indexer.discovery.failures)
        with closing(indexer.update_index(args.scheduler)) as file_outcomes:
            counts = outcomes.report_file_outcomes(file_outcomes, len(indexer.pending_paths), indexer.discovery)
    outcomes.log_totals(
        f"{counts.computed} indexed, {indexer.unchanged_count + counts.reused} unchanged, "
        f"{indexer.removed_count} removed, {counts.failed + len(indexer.discovery.failures)} failed",
        indexer.discovery,
    )


if __name__ == "__main__":
    raise SystemExit(main())
