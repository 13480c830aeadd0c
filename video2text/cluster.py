"""Cluster the shots of an index by visual similarity, and name each cluster."""

import argparse
import json
from collections.abc import Sequence

from video2text.cli import command, console, options
from video2text.writers.subtitles import format_timestamp

_PRINTED_SHOT_COUNT = 5


def main(argv: Sequence[str] | None = None) -> int:
    parser = command.create_parser("cluster", __doc__)
    options.add_index_argument(parser)
    parser.add_argument(
        "--groups", type=options.create_range_parser(int, 1, 1000), metavar="N", help="default: a few coherent groups"
    )
    options.add_json_argument(parser)
    return command.execute_command(parser, run, argv)


def run(args: argparse.Namespace) -> None:
    from video2text.retrieval.library import Library

    with Library(args.index) as library:
        clusters = library.clusters(args.groups)
    if not clusters:
        console.log.info("The index is empty; add files with `video2text index DIRECTORY`")
    for cluster in clusters:
        if args.json:
            records = [shot.to_record() | {"duplicate_of": None} for shot, *_ in cluster.duplicate_sets]
            for index, (_, *duplicates) in enumerate(cluster.duplicate_sets):
                records += [shot.to_record() | {"duplicate_of": index} for shot in duplicates]
            console.print_result(json.dumps({"name": cluster.name, "size": len(records), "shots": records}))
            continue
        console.print_result(console.escape_control_characters(f"{cluster.name} ({len(cluster.shots)} shots)"))
        for shot, *duplicates in cluster.duplicate_sets[:_PRINTED_SHOT_COUNT]:
            line = f"  {shot.path}  {format_timestamp(shot.start)}  {shot.caption}"
            if duplicates:
                line += f"  (+{len(duplicates)} near-duplicate{'s' if len(duplicates) > 1 else ''})"
            console.print_result(console.escape_control_characters(line))


if __name__ == "__main__":
    raise SystemExit(main())
