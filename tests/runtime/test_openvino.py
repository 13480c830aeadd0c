"""The cache of compiled models, and cancellable inference."""

import os
import threading
import time

import numpy as np
import openvino as ov
import pytest
from openvino import opset15 as op

from video2text.runtime import openvino_compilation, openvino_inference
from video2text.runtime.cancellation import JobCancelled
from video2text.runtime.openvino_compilation import compile_model, load_compiled_model
from video2text.runtime.openvino_inference import create_inference_function

DAY_SECONDS = 86_400


def build_identity_model(batch_size=-1, width=64, layer_count=1):
    x = parameter = op.parameter([batch_size, width], np.float32)
    kernel = op.constant(np.eye(width, dtype=np.float32))
    for _ in range(layer_count):
        x = op.relu(op.matmul(x, kernel, False, True))
    return ov.Model([op.result(x)], [parameter])


@pytest.fixture
def blob_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("VIDEO2TEXT_HOME", str(tmp_path))
    (tmp_path / "compiled").mkdir()
    return tmp_path / "compiled"


def count_builds(dependency=b"source", config=None):
    """Load the identity model through the cache, check its output, and return how often it was built."""
    builds = []
    model = load_compiled_model("net", [dependency], lambda: builds.append(1) or build_identity_model(), config)
    assert np.array_equal(model(np.ones((2, 64), np.float32))[0], np.ones((2, 64)))
    return len(builds)


def set_age(path, days):
    os.utime(path, (time.time() - days * DAY_SECONDS,) * 2)


def write_blob(directory, name, age_days, size=10):
    (directory / name).write_bytes(bytes(size))
    set_age(directory / name, age_days)


def test_cache_keeps_alternating_versions_precisions_and_isa_caps(blob_directory, monkeypatch):
    monkeypatch.delenv("ONEDNN_MAX_CPU_ISA", raising=False)
    for expected in (1, 0):
        assert count_builds(b"version 1") == expected
        assert count_builds(b"version 2") == expected
        assert count_builds(b"version 2", {"INFERENCE_PRECISION_HINT": "f32"}) == expected
        with monkeypatch.context() as patch:
            patch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
            assert count_builds(b"version 2") == expected


@pytest.mark.parametrize("damage", ["overwritten", "truncated", "empty"])
def test_damaged_blob_is_recompiled(blob_directory, damage):
    count_builds()
    [path] = blob_directory.iterdir()
    content = path.read_bytes()
    middle = len(content) // 2
    overwritten = content[:middle] + b"\x7f" * 4000 + content[middle + 4000 :]
    path.write_bytes({"overwritten": overwritten, "truncated": content[:middle], "empty": b""}[damage])
    assert [count_builds(), count_builds()] == [1, 0]


def test_unwritable_cache_does_not_fail(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("VIDEO2TEXT_HOME", str(tmp_path / "file"))
    assert [count_builds(), count_builds()] == [1, 1]


def test_eviction_deletes_only_superseded_blobs_unused_for_a_week(blob_directory):
    count_builds()
    [current_path] = blob_directory.iterdir()
    set_age(current_path, 100)
    ages = {"net-old.blob": 8, "net-recent.blob": 6, "other-only.blob": 300, ".old.part": 8, ".active.part": 0}
    for name, age_days in ages.items():
        write_blob(blob_directory, name, age_days)
    assert count_builds() == 0
    expected = {current_path.name, "net-recent.blob", "other-only.blob", ".active.part"}
    assert {path.name for path in blob_directory.iterdir()} == expected


def test_eviction_deletes_least_recently_used_beyond_size_limit(blob_directory, monkeypatch):
    monkeypatch.setattr(openvino_compilation, "_MAX_CACHE_BYTES", 25)
    for age_days, name in enumerate("abc"):
        write_blob(blob_directory, f"{name}-key.blob", age_days)
    openvino_compilation.evict_blobs(blob_directory)
    assert {path.name for path in blob_directory.iterdir()} == {"a-key.blob", "b-key.blob"}


@pytest.mark.parametrize("batch_size", [-1, 1])
def test_inference_function_returns_independent_outputs_for_any_batch(batch_size):
    infer = create_inference_function(compile_model(build_identity_model(batch_size)))
    batch = np.arange(3 * 64, dtype=np.float32).reshape(3, 64)
    [first], [second] = infer(batch), infer(batch[::-1])
    assert np.array_equal(first, batch)
    assert np.array_equal(second, batch[::-1])


def test_cancelled_inference_stops_early_and_function_stays_usable(monkeypatch):
    infer = create_inference_function(compile_model(build_identity_model(width=256, layer_count=200)))
    has_started = threading.Event()

    def cancel_after_start():
        if has_started.is_set():
            raise JobCancelled
        has_started.set()

    large_batch, start_seconds = np.ones((40_000, 256), np.float32), time.process_time()  # 10**12 operations
    with monkeypatch.context() as patch, pytest.raises(JobCancelled):
        patch.setattr(openvino_inference, "check_cancelled", cancel_after_start)
        infer(large_batch)
    assert time.process_time() - start_seconds < 2
    assert np.array_equal(infer(large_batch[:1])[0], large_batch[:1])
