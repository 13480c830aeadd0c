"""Find shots in an index by a description, by spoken or written words, or by similarity to an image or a clip."""

import argparse
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from video2text.cli import command, console, options
from video2text.errors import MediaError
from video2text.media.discovery import MEDIA_SUFFIXES
from video2text.writers.subtitles import format_timestamp

if TYPE_CHECKING:
    from video2text.retrieval.hits import Hit
    from video2text.retrieval.library import Library


def main(argv: Sequence[str] | None = None) -> int:
    parser = command.create_parser("search", __doc__)
    parser.add_argument(
        "queries", nargs="+", metavar="QUERY", help="a sentence in quotes, or a file; each is one search"
    )
    options.add_index_argument(parser)
    options.add_device_argument(parser)
    parser.add_argument(
        "--top", type=options.create_range_parser(int, 1), default=10, metavar="N", help="default: %(default)s"
    )
    parser.add_argument("--export", type=Path, metavar="DIR", help="cut out each listed hit into DIR")
    options.add_json_argument(parser)
    return command.execute_command(parser, search_index, argv)


def search_index(args: argparse.Namespace) -> None:
    from video2text.retrieval.library import Library

    with Library(args.index) as library:
        for query in args.queries:
            try:
                hits = library.search_like(query, args.top) if _is_path(query) else library.search(query, args.top)
            except MediaError as error:
                console.log_errors(error)
                continue
            if not hits:
                console.log.info("The index is empty; add files with `video2text index DIRECTORY`")
            elif all(hit.is_weak for hit in hits):
                console.log.info('Nothing matches "%s"; these are the nearest shots', query)
            if len(args.queries) > 1 and not args.json:
                console.print_result(console.escape_control_characters(f"{query}:"))
            for hit in hits:
                exported_path = _export_hit(library, hit, args.export) if args.export else None
                record = {"query": query} | hit.to_record()
                if args.export:
                    record["export"] = exported_path and str(exported_path)
                console.print_result(json.dumps(record) if args.json else _format_hit(hit))


def _export_hit(library: Library, hit: Hit, directory: Path) -> Path | None:
    try:
        path = library.export_hit(hit, directory)
    except MediaError as error:
        console.log_errors(error)
        return None
    console.log.info("Wrote %s", path)
    return path


def _is_path(query: str) -> bool:
    """Return whether a query names a media file. A bare word is a sentence even if a file has that name."""
    return os.path.splitext(query)[1].lower() in MEDIA_SUFFIXES or (os.sep in query and os.path.isfile(query))


def _format_hit(hit: Hit) -> str:
    time_range = f"{format_timestamp(hit.match.start)} - {format_timestamp(hit.match.end)}"
    is_caption = hit.match.source in ("image", "caption", "correction")
    notes = ["weak"] * hit.is_weak + [hit.match.source if is_caption else f"{hit.match.source}: {hit.match.snippet}"]
    return console.escape_control_characters(
        f"{hit.score:.3f}  {hit.shot.path}  {time_range}  {hit.shot.caption}  [{', '.join(notes)}]"
    )


if __name__ == "__main__":
    raise SystemExit(main())
