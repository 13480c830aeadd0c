"""Download the pretrained weights that the built-in model requires, for offline use."""

import argparse
from collections.abc import Sequence
from dataclasses import replace

from video2text.backbones import BACKBONES, minilm, siglip, xclip
from video2text.backbones.graph import Network
from video2text.backbones.pretrained_weights import HubFile
from video2text.cli import command, console
from video2text.errors import ModelError


def main(argv: Sequence[str] | None = None) -> int:
    parser = command.create_parser("download", __doc__)
    parser.add_argument(
        "--all",
        action="store_true",
        help="also download every backbone, the text models of `evaluate` and `timeline --summary`, and Whisper base",
    )
    return command.execute_command(parser, run, argv)


def run(args: argparse.Namespace) -> None:
    for hub_file in list_hub_files(include_all=args.all):
        try:
            console.print_result(str(hub_file.fetch()))
        except ModelError as error:
            console.log_errors(error)


def list_hub_files(include_all: bool) -> list[HubFile]:
    """List the files to download, each once and with its companions as separate entries."""
    hub_files = [siglip.NETWORK.weights, xclip.NETWORK.weights]
    if include_all:
        from video2text.captioning import t5
        from video2text.transcription.whisper_checkpoints import DEFAULT_SPEECH_MODEL, WHISPER_CHECKPOINTS

        networks = (backbone.network for backbone in BACKBONES.values())
        hub_files += [network.weights for network in networks if isinstance(network, Network)]
        hub_files += [minilm.NETWORK.weights, t5.WEIGHTS, t5.TOKENIZER]
        hub_files += WHISPER_CHECKPOINTS[DEFAULT_SPEECH_MODEL].list_files()
    expanded = (replace(file, companions=()) for hub_file in hub_files for file in (hub_file, *hub_file.companions))
    return list(dict.fromkeys(expanded))


if __name__ == "__main__":
    raise SystemExit(main())
