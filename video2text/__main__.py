"""Dispatch `video2text COMMAND`, which is equivalent to `python -m video2text.COMMAND`."""

import argparse
import sys
from importlib import import_module

from video2text import __version__

COMMANDS = {
    "predict": "caption videos and images",
    "timeline": "caption each segment of a long video, or write subtitles",
    "live": "caption a camera, or a file as it plays",
    "index": "index directories for search",
    "search": "find shots by a text, image or video query",
    "cluster": "cluster the indexed shots",
    "serve": "open the web page",
    "extract": "cache features for training",
    "train": "train a captioner",
    "evaluate": "score captions against references",
    "export": "export a model for Keras, ONNX or OpenVINO",
    "download": "download pretrained weights for offline use",
}


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="video2text",
        usage="%(prog)s COMMAND [options]",
        description="Say, in a sentence, what happens in a video.",
        epilog="commands:\n" + "".join(f"  {name:<10}{text}\n" for name, text in COMMANDS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        suggest_on_error=True,
    )
    parser.add_argument("--version", action="version", version=__version__)
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND", help="each has its own --help")
    command_name = parser.parse_args(sys.argv[1:2]).command
    return import_module(f"video2text.{command_name}").main(sys.argv[2:])


if __name__ == "__main__":
    raise SystemExit(main())
