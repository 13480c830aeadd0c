"""Measure the built-in model's speed and memory against SmolVLM2's."""

import json
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import fmean
from subprocess import PIPE, Popen

import video2text
from measuring import create_parser, describe_machine, measure_seconds, print_table, run_command, run_python
from scoring_sets import read_references

BASELINE_SCRIPT = Path(__file__).with_name("smolvlm.py")


def run_baseline(files: list[Path]) -> list[dict]:
    """Return SmolVLM2's `caption` and `seconds` for each file. The first file's time includes the warm-up."""
    return list(map(json.loads, run_python(BASELINE_SCRIPT, *files).stdout.splitlines()))


def measure_warm_seconds(clips: list[Path]) -> tuple[float, float]:
    """Return the mean time of the built-in model and of SmolVLM2. They alternate, as a shared CPU's speed varies."""
    captioner, rounds = video2text.load("builtin"), []
    captioner.warm_up()
    with Popen([sys.executable, BASELINE_SCRIPT], stdin=PIPE, stdout=PIPE, text=True) as baseline:
        for clip in clips[-1], *clips:  # the first round is the baseline's warm-up
            print(clip, file=baseline.stdin, flush=True)
            baseline_seconds = json.loads(baseline.stdout.readline())["seconds"]
            rounds.append((measure_seconds(partial(captioner.caption, clip), 3), baseline_seconds))
    seconds, baseline_seconds = map(fmean, zip(*rounds[1:], strict=True))
    return seconds, baseline_seconds


def measure_speed(data: Path) -> Iterator[list[object]]:
    clips = list(read_references(data, "MSVD"))[::7]
    run_predict = partial(run_command, "predict", clips[0], "--model", "builtin")
    warm_seconds, cold_runs, baseline_runs = measure_warm_seconds(clips), [], []
    for index, clip in enumerate(clips):
        cold_runs.append(run_command("predict", clip, "--model", "builtin"))
        if index % 3 == 0:
            baseline_runs.append(run_python(BASELINE_SCRIPT, clip, env={"HF_HUB_OFFLINE": "1"}))
    cold_seconds = [fmean(run.seconds for run in runs) for runs in (cold_runs, baseline_runs)]
    for label, (seconds, baseline_seconds) in ("warm", warm_seconds), ("from a cold process", cold_seconds):
        yield [
            f"a caption, {label}",
            f"{seconds:.3f} s",
            f"{baseline_seconds:.2f} s",
            f"{baseline_seconds / seconds:.1f}×",
        ]
    yield ["cold, each clip", ", ".join(f"{run.seconds:.1f}" for run in cold_runs), "", ""]
    yield [
        "peak memory",
        *(f"{max(run.peak_megabytes for run in runs):.0f} MB" for runs in (cold_runs, baseline_runs)),
        "",
    ]
    with tempfile.TemporaryDirectory() as empty_cache:
        first_run = run_predict(env={"VIDEO2TEXT_HOME": empty_cache})
    yield ["first run, without the download", f"{first_run.seconds:.1f} s, {first_run.peak_megabytes:.0f} MB", "", ""]
    avx2_environment = {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    run_predict(env=avx2_environment)
    yield ["cold, with AVX2 only", f"{run_predict(env=avx2_environment).seconds:.2f} s", "", ""]


def main() -> None:
    args = create_parser(__doc__).parse_args()
    print(describe_machine())
    print_table(("", "video2text", "SmolVLM2", "ratio"), measure_speed(args.data))


if __name__ == "__main__":
    main()
