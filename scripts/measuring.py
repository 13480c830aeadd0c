"""Shared parts of the benchmarks: arguments, timing, peak memory of a subprocess, and Markdown tables."""

import argparse
import os
import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import numpy as np
from threadpoolctl import threadpool_limits

from video2text.runtime import devices
from video2text.runtime.files import write_atomically

_ROUND_COUNT = 3
_MATRIX_SIZE, _MATRIX_PRODUCT_COUNT = 512, 50

# A child's peak memory starts at its parent's size, so a small intermediate process starts and measures the command.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[2:])
with open(sys.argv[1], "w") as file:
    print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=file)
sys.exit(status)
"""


@dataclass(frozen=True)
class ProcessResult:
    seconds: float
    peak_megabytes: float
    """The peak resident set size."""
    stdout: str


def create_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the directory of data sets (docs/benchmarks.md)")
    parser.add_argument("work", type=Path, help="a directory for caches, models and videos, reused by the next run")
    return parser


def run_python(*arguments: object, env: dict[str, str] | None = None, expected_status: int = 0) -> ProcessResult:
    """Run the interpreter with `arguments` in a new process, and measure it."""
    with tempfile.NamedTemporaryFile("r") as measurements:
        process = subprocess.run(
            [sys.executable, "-S", "-c", _LAUNCHER, measurements.name, sys.executable, *map(str, arguments)],
            capture_output=True,
            text=True,
            env=os.environ | (env or {}),
            check=False,
        )
        if process.returncode != expected_status:
            raise SystemExit(f"{arguments} exited with status {process.returncode}:\n{process.stderr}")
        seconds, max_rss = map(float, measurements.read().split())
    return ProcessResult(seconds, max_rss / (1024**2 if sys.platform == "darwin" else 1024), process.stdout)


def run_command(*arguments: object, env: dict[str, str] | None = None, expected_status: int = 0) -> ProcessResult:
    """Run a video2text command in a new process, and measure it."""
    return run_python("-m", "video2text", *arguments, env=env, expected_status=expected_status)


def measure_command(label: str, *arguments: object, expected_status: int = 0) -> list[str]:
    """Run a video2text command, and return a table row of `label`, its wall time and its peak memory."""
    result = run_command(*arguments, expected_status=expected_status)
    return [label, f"{result.seconds:.2f} s", f"{result.peak_megabytes:.0f} MB"]


def measure_seconds(function: Callable[[], object], repeat_count: int = 1) -> float:
    """Return the median wall time of `repeat_count` calls."""
    durations = []
    for _ in range(repeat_count):
        start = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start)
    return median(durations)


def measure_interleaved(*measurements: Callable[[], float]) -> list[float]:
    """Return each measurement's median over three interleaved rounds, so that a change in load affects all alike."""
    rounds = [[measure() for measure in measurements] for _ in range(_ROUND_COUNT)]
    return [median(values) for values in zip(*rounds, strict=True)]


def encode_video(path: Path, *arguments: object) -> Path:
    """Write an MP4 file with FFmpeg, unless `path` exists."""
    if not path.exists():
        with write_atomically(path) as temporary_path:
            subprocess.run(["ffmpeg", "-v", "error", *map(str, arguments), "-f", "mp4", temporary_path], check=True)
    return path


def measure_core_gigaflops() -> float:
    """Return one thread's speed at float32 matrix products. On a shared host, it varies with the other guests' load."""
    matrix = np.ones((_MATRIX_SIZE, _MATRIX_SIZE), np.float32)
    with threadpool_limits(1):
        return 2 * _MATRIX_SIZE**3 / measure_seconds(lambda: matrix @ matrix, _MATRIX_PRODUCT_COUNT) / 1e9


def describe_machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    name = next((line.split(":")[1].strip() for line in lines if "model name" in line), platform.processor())
    cores = f"{devices.get_core_count()} cores at {measure_core_gigaflops():.0f} GFLOPS"
    return f"{name}, {cores}, {len(devices.list_gpus())} GPUs"


def print_table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """Print a Markdown table, flushing each row as it is measured."""
    names = list(header)
    print(f"\n| {' | '.join(names)} |\n|{'---|' * len(names)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
