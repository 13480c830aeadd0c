"""Device selection with a mocked NVIDIA driver, and the import of Keras."""

import json
import os
import subprocess
import sys
from importlib import metadata

import pytest

from processes import run_python
from video2text.errors import UsageError
from video2text.runtime import cuda, devices


@pytest.fixture
def mock_gpu(monkeypatch):
    """Return a function that configures the mocked hardware and returns the list of Keras device queries."""

    def configure(has_gpu, has_support):
        queries = []
        monkeypatch.setattr(cuda, "has_nvidia_gpu", lambda: has_gpu)
        monkeypatch.setattr(cuda, "has_cuda_support", lambda _: has_support)
        monkeypatch.setattr(devices, "get_backend_name", lambda: "tensorflow")
        monkeypatch.setattr(devices, "_query_keras_gpus", lambda: queries.append(1) or ("gpu:0",) * has_support)
        return queries

    def clear_caches():
        devices._detect_gpus.cache_clear()
        devices._require_gpus.cache_clear()

    monkeypatch.delenv("VIDEO2TEXT_ENGINE", raising=False)
    clear_caches()
    yield configure
    clear_caches()


@pytest.mark.parametrize(
    ("device", "engine", "has_gpu", "expected"),
    [
        ("auto", "auto", True, (True, ["gpu:0"])),
        ("auto", "auto", False, (False, [])),
        ("auto", "cpu", True, (False, ["gpu:0"])),
        ("auto", "keras", False, (True, [])),
        ("cpu", "auto", True, (False, [])),
        ("cpu", "keras", True, (True, [])),
        ("gpu", "cpu", True, (True, ["gpu:0"])),
    ],
)
def test_device_and_engine_select_runtime(mock_gpu, monkeypatch, device, engine, has_gpu, expected):
    mock_gpu(has_gpu, has_support=True)
    monkeypatch.setenv("VIDEO2TEXT_ENGINE", engine)
    with devices.use_device(device), devices.use_device(None):
        assert (devices.should_use_keras(), devices.list_gpus()) == expected
    assert devices.get_device() == "auto"


def test_gpu_without_cuda_support_warns_once_and_skips_keras(mock_gpu, caplog):
    queries = mock_gpu(has_gpu=True, has_support=False)
    with devices.use_device("cpu"):
        assert (devices.should_use_keras(), caplog.messages) == (False, [])
    assert [devices.should_use_keras(), devices.should_use_keras()] == [False, False]
    [message] = caplog.messages
    assert "scripts/install.py gpu" in message
    assert queries == []


@pytest.mark.parametrize(("has_gpu", "expected"), [(False, "no NVIDIA GPU"), (True, r"scripts/install\.py gpu")])
def test_gpu_device_without_usable_gpu_is_an_error(mock_gpu, has_gpu, expected):
    mock_gpu(has_gpu, has_support=False)
    with pytest.raises(UsageError, match=expected), devices.use_device("gpu"):
        pass
    assert devices.get_device() == "auto"


def test_unknown_device_or_engine_is_an_error(monkeypatch):
    with pytest.raises(UsageError, match="auto, cpu, gpu, got 'cuda'"), devices.use_device("cuda"):
        pass
    monkeypatch.setenv("VIDEO2TEXT_ENGINE", "tpu")
    with pytest.raises(UsageError, match="auto, cpu, keras, got 'tpu'"):
        devices.should_use_keras()


@pytest.mark.skipif(sys.platform != "linux", reason="TensorFlow supports CUDA on Linux only")
@pytest.mark.parametrize(
    ("distributions", "has_system_libraries", "expected"),
    [
        (["tensorflow"], False, False),
        (["tensorflow", "nvidia_cublas_cu12"], False, False),
        (["tensorflow", "nvidia_cublas_cu12", "nvidia_cudnn_cu12"], False, True),
        (["tensorflow"], True, True),
        (["tensorflow_cpu", "nvidia_cublas_cu12", "nvidia_cudnn_cu12"], True, False),
    ],
)
def test_cuda_support_requires_gpu_build_and_all_libraries(
    tmp_path, monkeypatch, distributions, has_system_libraries, expected
):
    requirements = [f'Requires-Dist: nvidia-{name}-cu12<13,>=9; extra == "and-cuda"' for name in ("cublas", "cudnn")]
    for name in distributions:
        (tmp_path / f"{name}-1.dist-info").mkdir()
        (tmp_path / f"{name}-1.dist-info" / "METADATA").write_text("\n".join([f"Name: {name}", *requirements]))
    monkeypatch.setattr(metadata.DistributionFinder.Context, "path", [str(tmp_path)])
    monkeypatch.setattr("ctypes.util.find_library", lambda name: name if has_system_libraries else None)
    assert cuda.has_cuda_support("tensorflow") == expected


@pytest.mark.slow
def test_import_keras_ignores_keras_json_and_keeps_stderr_clean(tmp_path):
    (tmp_path / "keras.json").write_text(json.dumps({"backend": "torch"}))
    script = """
import os
from video2text.runtime.keras_backend import import_keras
keras = import_keras()
print(keras.backend.backend(), float(keras.ops.sum(keras.ops.ones(2))), "KERAS_BACKEND" in os.environ)
"""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("KERAS_", "TF_"))}
    environment |= {"KERAS_HOME": str(tmp_path), "TF_ENABLE_ONEDNN_OPTS": "1"}
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=environment)
    assert (result.stdout, result.stderr) == ("tensorflow 2.0 False\n", "")


def test_import_keras_reports_unknown_backend():
    script = """
from video2text.errors import UsageError
from video2text.runtime.keras_backend import import_keras
try:
    import_keras()
except UsageError as error:
    print(error)
"""
    assert "cannot import Keras with the 'theano' backend" in run_python(script, KERAS_BACKEND="theano")
