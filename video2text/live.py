"""Caption a camera, or a file as it plays. Frames are dropped to keep the latency low."""

import argparse
import json
import re
from collections.abc import Sequence
from pathlib import Path

from video2text.cli import command, console, options, outcomes
from video2text.writers.subtitles import format_timestamp


def main(argv: Sequence[str] | None = None) -> int:
    parser = command.create_parser("live", __doc__)
    parser.add_argument("feed", metavar="CAMERA|FILE", help="a camera index (0 is the first), or a video")
    options.add_model_argument(parser)
    options.add_device_argument(parser)
    options.add_json_argument(parser)
    return command.execute_command(parser, run, argv)


def run(args: argparse.Namespace) -> None:
    from video2text.captioning.streaming import stream_captions

    captioner = command.load_captioner(args.model)
    camera_match = None if Path(args.feed).is_file() else re.fullmatch(r"(?:/dev/video)?(\d{1,3})", args.feed)
    feed = int(camera_match[1]) if camera_match else captioner.open(args.feed)
    previous_text = None
    for update in stream_captions(captioner, feed):
        text = update.caption.text
        if args.json:
            times = {"time": round(update.time, 3), "age": round(update.age, 3)}
            console.print_result(json.dumps(times | {"caption": text, "confidence": update.caption.confidence}))
        elif text != previous_text:
            console.print_result(f"{format_timestamp(update.time)}  {console.escape_control_characters(text)}")
        previous_text = text
    if not isinstance(feed, int):
        outcomes.log_damage(args.feed, feed.damage)


if __name__ == "__main__":
    raise SystemExit(main())
