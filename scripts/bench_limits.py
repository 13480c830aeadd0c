"""Measure inputs near the limits and past them, a second run over unchanged files, and Dask's overhead per clip."""

import io
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout
from importlib import import_module
from pathlib import Path
from unittest import mock

import numpy as np
from PIL import Image

import video2text
from measuring import create_parser, describe_machine, encode_video, measure_command, measure_seconds, print_table
from scoring_sets import read_references
from video2text import limits
from video2text.captioning.caption import Caption
from video2text.captioning.segments import CaptionSegment
from video2text.retrieval.database import NewShot
from video2text.retrieval.file_analysis import FileAnalysis
from video2text.runtime.files import SAMPLE_VIDEO

UNCHANGED_FILE_COUNT = 5000
FILES_PER_DIRECTORY = 500


def measure_large_inputs(work: Path) -> Iterator[list[str]]:
    def encode_test_pattern(name: str, options: str) -> Path:
        return encode_video(work / name, "-f", "lavfi", "-i", f"testsrc2={options}", "-preset", "ultrafast", "-g", 10)

    predict = "predict", "--model", "builtin"
    yield measure_command("8K video", *predict, encode_test_pattern("8k.mp4", "7680x4320:2:d=3"))
    yield measure_command("24 hours at 1 fps", *predict, encode_test_pattern("24-hours.mp4", "64x36:1:d=86400"))
    yield measure_command("beam size 64", *predict, SAMPLE_VIDEO, "--beam", 64)

    predictions, captions = work / "predictions.csv", work / "captions.csv"
    predictions.write_text("file,caption\n0,a man walks\n1,a dog runs\n")
    evaluate = "evaluate", predictions, "--captions", captions, "--allow-missing"
    for caption_count in 100_000, 1_000_000:
        rows = (f"{index // 20}.mp4,A person does thing number {index} outdoors.\n" for index in range(caption_count))
        captions.write_text("file,caption\n" + "".join(rows))
        yield measure_command(f"{caption_count:,} captions", *evaluate)

    if not (oversized_image := work / "oversized.png").exists():
        Image.new("1", (17_000, 17_000)).save(oversized_image)
    overlong_video = encode_test_pattern("120-hours.mp4", "64x36:1/600:d=432000")
    with captions.open("wb") as file:
        file.truncate(limits.MAX_CAPTION_FILE_BYTES + 1)
    yield measure_command("refused: 17,000 × 17,000 pixels", *predict, oversized_image, expected_status=1)
    yield measure_command("refused: 120 hours", *predict, overlong_video, expected_status=1)
    yield measure_command("refused: a caption file over 1 GiB", *evaluate, expected_status=1)


def write_distinct_clips(directory: Path) -> None:
    """Write copies of a one-frame video. A trailing `free` box gives each its own content id."""
    template = encode_video(directory.with_name("frame.mp4"), "-f", "lavfi", "-i", "testsrc2=64x36:1:d=1").read_bytes()
    for index in range(UNCHANGED_FILE_COUNT):
        if not (path := directory / f"{index // FILES_PER_DIRECTORY}/{index}.mp4").exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(template + struct.pack(">I4sI", 12, b"free", index))


def measure_second_runs(work: Path) -> Iterator[list[str]]:
    """Store each command's results with a stub for inference, then time the real command in a new process."""
    write_distinct_clips(clips := work / "clips")
    text, embedding, model = "a test pattern", np.full(768, 768**-0.5, np.float32), ("--model", "builtin")
    features = {"features": np.ones((1, 4096), np.float32)}
    analysis = FileAnalysis([NewShot(0, 1, text, 1, embedding, embedding, b"")])
    segment = CaptionSegment(0, 1, text, 1)
    results_path = work / f"{video2text.load('builtin').identity}.csv"  # a results file accepts one model only
    commands = {  # the flags, the function that runs inference, and the stub's result
        "extract": (["--cache", work / "cache"], "features.cache_builder._compute_views", [features]),
        "index": (["--index", work / "index", *model], "retrieval.indexer.analyze_file", analysis),
        "predict --out": ([results_path, *model], "captioning.captioner.Captioner.caption", Caption(text, 1)),
        "timeline --write": ([*model], "captioning.segments.describe_parts", [segment]),
    }
    for label, (flags, function_name, stub_result) in commands.items():
        name, *arguments = *label.split(), *flags, clips
        with (
            mock.patch(f"video2text.{function_name}", return_value=stub_result),
            redirect_stdout(io.StringIO()),
            redirect_stderr(io.StringIO()) as log,
        ):
            if import_module(f"video2text.{name}").main(list(map(str, arguments))):
                raise SystemExit(log.getvalue())
        yield measure_command(f"`{label}`", name, *arguments)


def measure_dask_overhead(clips: list[Path]) -> list[str]:
    """Compare one worker with two threads on this machine with a local run. Both are warm."""
    from distributed import LocalCluster

    captioner = video2text.load("builtin")

    def measure_per_clip(scheduler: str | None) -> float:
        return measure_seconds(lambda: list(captioner.caption_many(clips, scheduler=scheduler))) / len(clips)

    with LocalCluster(0, host="127.0.0.1", dashboard_address=None) as cluster, tempfile.TemporaryFile() as log:
        address = cluster.scheduler_address
        flags = "--nthreads", "2", "--no-nanny", "--no-dashboard", "--host", "127.0.0.1"
        worker = subprocess.Popen([sys.executable, "-m", "dask", "worker", address, *flags], stderr=log)
        try:
            rounds = [(measure_per_clip(None), measure_per_clip(address)) for _ in range(3)]
        finally:
            worker.kill()
    local_seconds, dask_seconds = map(min, zip(*rounds, strict=True))
    overhead = dask_seconds / local_seconds - 1
    return [f"{1000 * local_seconds:.0f} ms", f"{1000 * dask_seconds:.0f} ms", f"{overhead:.0%}"]


def main() -> None:
    parser = create_parser(__doc__)
    sections = ["large", "second-run", "dask"]
    parser.add_argument("--only", nargs="+", choices=sections, default=sections)
    args = parser.parse_args()
    print(describe_machine())
    if "large" in args.only:
        print_table(("input", "time", "peak memory"), measure_large_inputs(args.work))
    if "second-run" in args.only:
        header = f"{UNCHANGED_FILE_COUNT:,} unchanged files", "time", "peak memory"
        print_table(header, measure_second_runs(args.work / "unchanged"))
    if "dask" in args.only:
        clips = list(read_references(args.data, "MSVD"))
        print_table(("per clip, locally", "through Dask", "overhead"), [measure_dask_overhead(clips)])


if __name__ == "__main__":
    main()
