"""Fault injection: signals, full disks, closed pipes, concurrent runs and lost workers."""

import random
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

from footage import FIXTURES, draw_panning_scene, write_video
from processes import find_free_port, get_unprivileged_options, start_process, wait_for_process, wait_until
from video2text import extract, index
from video2text.features.cache import FeatureCache
from video2text.retrieval.database import Index
from video2text.runtime.files import SAMPLE_VIDEO

BACKBONE_FLAGS = "--backbone", "efficientnet_b0"
CLIP_COUNT = 10


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    directory = tmp_path_factory.mktemp("videos")
    for seed in range(CLIP_COUNT):
        write_video(directory / f"{seed}.mp4", draw_panning_scene(seed, 6))
    return directory


@pytest.fixture(scope="module")
def reference(videos, tmp_path_factory):
    """The `cache/` and the `index/` of undisturbed runs over `videos`."""
    directory = tmp_path_factory.mktemp("reference")
    assert extract.main([str(videos), *BACKBONE_FLAGS, "--cache", str(directory / "cache")]) == 0
    assert index.main([str(videos), "--index", str(directory / "index")]) == 0
    return directory


def read_cache(cache):
    entries = FeatureCache(Path(cache), BACKBONE_FLAGS[1]).list_entries()
    return {entry.origin.source: entry.read(["features"])["features"] for entry in entries}


def are_caches_equal(first, second):
    actual, expected = read_cache(first), read_cache(second)
    return len(actual) == len(expected) == CLIP_COUNT and all(
        np.array_equal(actual[key], expected[key]) for key in actual
    )


def read_index(directory):
    if not Index.exists(Path(directory)):
        return {}
    database = Index(Path(directory))
    shots = {
        path: [(shot.start, shot.end, shot.caption) for shot in database.list_shots(file.content_id)]
        for path, file in database.list_files().items()
    }
    database.close()
    return shots


@pytest.mark.slow
@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGINT])
@pytest.mark.parametrize("command", ["extract", "index"])
def test_rerun_after_signal_matches_uninterrupted_run(run_command, videos, reference, command, signal_number):
    flags, read = ((*BACKBONE_FLAGS, "--cache"), read_cache) if command == "extract" else (("--index",), read_index)
    process, generator = start_process(command, videos, *flags, "stopped"), random.Random(f"{command}{signal_number}")
    file_count = generator.randint(1, 4)
    wait_until(lambda: len(read("stopped")) >= file_count)
    time.sleep(generator.uniform(0, 0.05))
    process.send_signal(signal_number)
    assert wait_for_process(process)[0] == (130 if signal_number == signal.SIGINT else -signal_number)
    kept_count = len(read("stopped"))
    stderr = run_command(command, videos, *flags, "stopped")[2]
    assert f"\n{CLIP_COUNT - kept_count} {command}ed, {kept_count} " in f"\n{stderr}"
    if command == "extract":
        assert are_caches_equal("stopped", reference / "cache")
    else:
        assert read_index("stopped") == read_index(reference / "index")


def test_sigint_cancels_long_video_without_finishing_it():
    path = write_video("long.mp4", np.concatenate([draw_panning_scene(seed, 6, (64, 36)) for seed in range(400)]), 2)
    process = start_process("timeline", path, "--every", 3)
    process.stdout.readline()
    process.send_signal(signal.SIGINT)
    status, stdout, _ = wait_for_process(process)
    assert (status, stdout.count("\n") < 10) == (130, True)


def test_concurrent_extract_matches_single_run(videos, reference):
    processes = [start_process("extract", videos, *BACKBONE_FLAGS) for _ in range(2)]
    assert [wait_for_process(process)[0] for process in processes] == [0, 0]
    assert are_caches_equal("feature_cache", reference / "cache")


def limit_file_size(size):
    """Return `start_process` options that make a write beyond `size` bytes fail, as on a full disk."""
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))}


def test_full_disk_leaves_no_partial_cache_entry(run_command, videos):
    status, _, stderr = wait_for_process(start_process("extract", videos, *BACKBONE_FLAGS, **limit_file_size(20_000)))
    assert (status, "feature_cache" in stderr, "File too large" in stderr) == (1, True, True)
    assert [file for file in Path("feature_cache").rglob("*") if file.is_file()] == []


def test_full_disk_truncates_row_that_next_run_repairs(run_command, videos):
    status, _, stderr = wait_for_process(start_process("predict", videos, "--out", "a.csv", **limit_file_size(500)))
    assert (status, "a.csv: File too large" in stderr) == (1, True)
    for name in "a.csv", "uninterrupted.csv":
        run_command("predict", videos, "--out", name)
    assert Path("a.csv").read_bytes() == Path("uninterrupted.csv").read_bytes()


def test_full_disk_leaves_index_intact(run_command, videos):
    run_command("index", videos / "0.mp4")
    before = read_index("video_index")
    status, _, stderr = wait_for_process(
        start_process("index", videos, **limit_file_size(Path("video_index/index.sqlite").stat().st_size))
    )
    assert (status, "index.sqlite" in stderr) == (1, True)
    assert before.items() <= read_index("video_index").items()
    assert run_command("index", videos)[0] == 0


@pytest.mark.slow
def test_full_disk_leaves_previous_model_intact(run_command, shapes):
    flags = "--cache", shapes / "cache", *BACKBONE_FLAGS, "--units", 8, "--frames", 2, "--epochs", 1, "--overwrite"
    shutil.copytree(FIXTURES / "model-3", "model")
    before = run_command("predict", SAMPLE_VIDEO)
    status, _, stderr = wait_for_process(start_process("train", *flags, **limit_file_size(100_000)))
    assert (status, "cannot be written" in stderr) == (1, True)
    assert (before[0], "Using ./model" in before[2]) == (0, True)
    assert run_command("predict", SAMPLE_VIDEO) == before


@pytest.mark.parametrize(
    "command",
    [
        ("extract", *BACKBONE_FLAGS, "--cache", "read_only/cache"),
        ("index", "--index", "read_only"),
        ("predict", "--out", "read_only/a.csv"),
    ],
)
def test_read_only_directory_is_named_in_error(command):
    Path("read_only").mkdir(0o555)
    options = get_unprivileged_options()
    status, _, stderr = wait_for_process(start_process(command[0], SAMPLE_VIDEO, *command[1:], **options))
    assert (status, "read_only" in stderr.splitlines()[-1]) == (1, True)


def test_closed_pipe_exits_silently(videos):
    process = start_process("predict", videos, "--model", "builtin")
    process.stdout.readline()
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == ("", 141)
    process.stderr.close()


@pytest.mark.slow
def test_cluster_with_lost_worker_matches_local_run(run_command, videos, reference):
    address = f"tcp://127.0.0.1:{find_free_port()}"
    dask_options = {"module": "dask", "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    host_flags = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    cluster = [start_process("scheduler", *host_flags, "--port", address.rpartition(":")[2], **dask_options)]
    cluster += [
        start_process("worker", address, *host_flags, "--no-nanny", "--nthreads", 1, **dask_options) for _ in range(2)
    ]
    try:
        from distributed import Client

        with Client(address, timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
        run = start_process("extract", videos, *BACKBONE_FLAGS, "--cache", "shared", "--scheduler", address)
        wait_until(lambda: len(read_cache("shared")) >= 3)
        cluster[1].kill()
        assert len(read_cache("shared")) < CLIP_COUNT
        assert wait_for_process(run)[0] == 0
        assert are_caches_equal("shared", reference / "cache")

        files = videos / "1.mp4", videos / "2.mp4", Path("missing.mp4").absolute()
        assert run_command("predict", *files, "--json", "--scheduler", address) == run_command(
            "predict", *files, "--json"
        )
        run_command("predict", *files, "--out", "remote.csv", "--scheduler", address)
        run_command("predict", *files, "--out", "local.csv")
        assert Path("remote.csv").read_bytes() == Path("local.csv").read_bytes()
        run_command("index", *files, "--index", "remote", "--scheduler", address)
        run_command("index", *files, "--index", "local")
        assert read_index("remote") == read_index("local") != {}
    finally:
        for process in cluster:
            process.kill()
            process.wait()
