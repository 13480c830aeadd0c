"""Export a model's encoder and one-step decoder for Keras, ONNX or OpenVINO, with its vocabulary."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from video2text.cli import command, console
from video2text.models.api import EXPORT_FORMATS, export_model


def main(argv: Sequence[str] | None = None) -> int:
    parser = command.create_parser("export", __doc__)
    parser.add_argument("model", metavar="MODEL", help="a model directory, or builtin")
    parser.add_argument("--format", choices=EXPORT_FORMATS, required=True)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--overwrite", action="store_true", help="replace the files of an earlier export")
    return command.execute_command(parser, run, argv)


def run(args: argparse.Namespace) -> None:
    for path in export_model(args.model, args.out, args.format, args.overwrite):
        console.print_result(console.escape_control_characters(path))


if __name__ == "__main__":
    raise SystemExit(main())
