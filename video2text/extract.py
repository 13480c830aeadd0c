"""Cache the features of videos and images, for training."""

import argparse
from collections.abc import Sequence

from video2text.backbones import get_backbone, list_backbone_names
from video2text.cli import command, console, options, outcomes


def main(argv: Sequence[str] | None = None) -> int:
    parser = command.create_parser("extract", __doc__)
    options.add_paths_argument(parser)
    parser.add_argument(
        "--backbone",
        choices=list_backbone_names(),
        default="vgg16",
        metavar="NAME",
        help="one of %(choices)s; default: %(default)s",
    )
    options.add_cache_argument(parser)
    options.add_device_argument(parser)
    options.add_scheduler_argument(parser)
    return command.execute_command(parser, run, argv)


def run(args: argparse.Namespace) -> None:
    from video2text.features.cache_builder import CacheBuilder

    builder = CacheBuilder(args.paths, get_backbone(args.backbone), args.cache)
    console.log_errors(*builder.discovery.failures)
    counts = outcomes.report_file_outcomes(builder.run(args.scheduler), len(builder.pending_files), builder.discovery)
    outcomes.log_totals(
        f"{counts.computed} extracted, {builder.current_count + counts.reused} already in {args.cache}, "
        f"{builder.retired_count} retired, {counts.failed} failed",
        builder.discovery,
    )


if __name__ == "__main__":
    raise SystemExit(main())
