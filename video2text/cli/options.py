"""Arguments that several commands share."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path

from video2text import limits
from video2text.runtime.devices import DEVICE_NAMES


def create_range_parser[Number: (int, float)](
    number_type: type[Number], minimum: float, maximum: float = math.inf
) -> Callable[[str], Number]:
    """Return an argparse `type` that accepts a finite number in [minimum, maximum]."""

    def parse_number(text: str) -> Number:
        value = number_type(text)
        if not minimum <= value <= maximum or value == math.inf:
            bounds = f"at least {minimum:g}" if math.isinf(maximum) else f"in [{minimum:g}, {maximum:g}]"
            raise argparse.ArgumentTypeError(f"must be {bounds}, got {text}")
        return value

    parse_number.__name__ = "integer" if number_type is int else "number"  # argparse puts it in its error message
    return parse_number


def add_paths_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="a file, or a directory to search")


def add_cache_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cache", type=Path, default=Path("feature_cache"), help="default: %(default)s")


def add_model_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", metavar="DIR|builtin", help="default: ./model if train wrote it, else builtin")


def add_device_argument(parser: argparse.ArgumentParser) -> None:
    """Add `--device`, which `execute_command` applies."""
    parser.add_argument("--device", choices=DEVICE_NAMES, help="default: auto, which uses a GPU if one is usable")


def add_beam_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--beam",
        type=create_range_parser(int, 1, limits.MAX_BEAM_SIZE),
        help="the beam size; 1 is greedy (default: the model's own)",
    )


def add_index_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--index", type=Path, default=Path("video_index"), metavar="DIR", help="default: %(default)s")


def add_scheduler_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on the workers of this Dask scheduler")


def add_json_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object per line")
