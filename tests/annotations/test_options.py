import argparse
import json
from dataclasses import asdict

from video2text.annotations.options import LabelOptions
from video2text.cli.label_options import add_label_arguments, get_label_options


def test_label_options_round_trip_from_flags_through_json():
    parser = argparse.ArgumentParser()
    add_label_arguments(parser)
    assert get_label_options(parser.parse_args([])) == LabelOptions()
    options = get_label_options(parser.parse_args("--caption-column a --caption-column 3 --ignore-times".split()))
    assert options == LabelOptions(caption_columns=("a", "3"), ignore_times=True)
    assert LabelOptions(**json.loads(json.dumps(asdict(options)))) == options
