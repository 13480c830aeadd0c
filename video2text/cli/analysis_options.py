"""The flags for speech, on-screen text and endpoints, which `predict`, `timeline` and `index` share."""

import argparse
from typing import TYPE_CHECKING

from video2text.captioning.endpoint import API_KEY_VARIABLE, MAX_FRAME_COUNT, MAX_TIMEOUT_SECONDS, Endpoint
from video2text.cli.options import create_range_parser
from video2text.errors import UsageError

if TYPE_CHECKING:
    from video2text.captioning.analysis_options import AnalysisOptions

_ENDPOINT_FIELDS = {  # by argument name
    "prompt": "prompt",
    "endpoint_frames": "frame_count",
    "endpoint_timeout": "timeout",
    "max_tokens": "max_tokens",
}


def add_analysis_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("speech and on-screen text")
    group.add_argument("--speech", action="store_true", help="transcribe speech, and accept audio files")
    group.add_argument(
        "--speech-model", metavar="SIZE", help="Whisper's size: tiny, base (the default), small or large-v3-turbo"
    )
    group.add_argument("--language", metavar="CODE", help="the spoken language, such as de (default: detected)")
    group.add_argument("--ocr", action="store_true", help="read the text in each shot or slide")
    group = parser.add_argument_group("captions from a vision-language model")
    group.add_argument(
        "--endpoint",
        metavar="URL",
        help=f"send frames to this OpenAI-compatible API; --model names its model, and {API_KEY_VARIABLE} its key",
    )
    group.add_argument("--prompt", metavar="TEXT", help="the instruction or question (default: one plain sentence)")
    group.add_argument(
        "--endpoint-frames",
        type=create_range_parser(int, 1, MAX_FRAME_COUNT),
        metavar="N",
        help=f"the maximum number of frames in a request (default: {Endpoint.frame_count})",
    )
    group.add_argument(
        "--endpoint-timeout",
        type=create_range_parser(float, 0.01, MAX_TIMEOUT_SECONDS),
        metavar="SECONDS",
        help=f"for one answer (default: {Endpoint.timeout:g})",
    )
    group.add_argument(
        "--max-tokens",
        type=create_range_parser(int, 1),
        metavar="N",
        help=f"the maximum length of an answer (default: {Endpoint.max_tokens})",
    )


def parse_analysis_options(args: argparse.Namespace, keyword_count: int = 0) -> AnalysisOptions:
    """Build the options. With `--endpoint`, `args.model` names the server's model, and is then set to `builtin`.

    Raises:
        UsageError: The flags are inconsistent, or an extra that they require is not installed.
    """
    from video2text.captioning.analysis_options import AnalysisOptions

    _require_flag(args, "speech", "speech_model", "language")
    _require_flag(args, "endpoint", *_ENDPOINT_FIELDS)
    endpoint = None
    if args.endpoint is not None:
        if args.model is None:
            raise UsageError("--endpoint requires --model NAME, the name of the model on that server")
        values = {field: getattr(args, name) for name, field in _ENDPOINT_FIELDS.items()}
        endpoint = Endpoint(args.endpoint, args.model, **{k: v for k, v in values.items() if v is not None})
        args.model = "builtin"
    return AnalysisOptions(args.speech_model or args.speech, args.language, args.ocr, keyword_count, endpoint)


def _require_flag(args: argparse.Namespace, required_name: str, *dependent_names: str) -> None:
    for name in dependent_names:
        if getattr(args, name) is not None and not getattr(args, required_name):
            raise UsageError(f"--{name.replace('_', '-')} requires --{required_name}")
