"""Select the device and the inference engine: Keras on GPUs, OpenVINO on the CPU."""

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

from video2text.errors import UsageError
from video2text.runtime import cuda
from video2text.runtime.keras_backend import get_backend_name, import_keras

DEVICE_NAMES = ("auto", "cpu", "gpu")
_ENGINE_NAMES = ("auto", "cpu", "keras")

log = logging.getLogger(__name__)

_selected_device = ContextVar("device", default="auto")
_detection_lock = threading.Lock()


@contextmanager
def use_device(device: str | None) -> Iterator[None]:
    """Select the device for the block, in this thread and in the jobs that it starts through `runtime.parallel`.

    Do not `yield` inside the block: the selection would apply to the generator's consumer too.

    Args:
        device: "auto" for the GPUs if any is usable and otherwise the CPU, "cpu" or "gpu". None keeps the current
            selection.

    Raises:
        UsageError: `device` is unknown, or it is "gpu" and no GPU is usable.
    """
    if device is not None and device not in DEVICE_NAMES:
        raise UsageError(f"device must be one of {', '.join(DEVICE_NAMES)}, got {device!r}")
    with _selected_device.set(device or get_device()):
        if device == "gpu":
            list_gpus()
        yield


def get_device() -> str:
    """Return the current selection: one of `DEVICE_NAMES`."""
    return _selected_device.get()


def should_use_keras() -> bool:
    """Return True if inference runs on Keras, and False if it runs on OpenVINO.

    VIDEO2TEXT_ENGINE=keras forces Keras. VIDEO2TEXT_ENGINE=cpu forces OpenVINO unless the device is "gpu".
    """
    engine = os.environ.get("VIDEO2TEXT_ENGINE") or "auto"
    if engine not in _ENGINE_NAMES:
        raise UsageError(f"VIDEO2TEXT_ENGINE must be one of {', '.join(_ENGINE_NAMES)}, got {engine!r}")
    if engine == "cpu" and get_device() != "gpu":
        return False
    return engine == "keras" or bool(list_gpus())


def list_gpus() -> list[str]:
    """Return the Keras names of the GPUs that the current selection allows, such as `["gpu:0"]`."""
    if get_device() == "cpu":
        return []
    with _detection_lock:
        return list(_require_gpus() if get_device() == "gpu" else _detect_gpus())


def get_core_count() -> int:
    """Return the number of CPU cores that this process may use."""
    return os.process_cpu_count() or 1


@cache
def _detect_gpus() -> tuple[str, ...]:
    """Import Keras only if it can use a GPU. Warn, once for each process, about a GPU that it cannot use."""
    if not cuda.has_nvidia_gpu():
        return ()
    gpus = _query_keras_gpus() if cuda.has_cuda_support(get_backend_name()) else ()
    if not gpus:
        log.warning("using the CPU: %s. `--device cpu` silences this warning", _format_unusable_gpu())
    return gpus


@cache
def _require_gpus() -> tuple[str, ...]:
    """Query Keras itself, which may find CUDA libraries in locations that `cuda.has_cuda_support` does not search."""
    if not cuda.has_nvidia_gpu():
        raise UsageError("device is 'gpu', but no NVIDIA GPU was found; check `nvidia-smi` and CUDA_VISIBLE_DEVICES")
    if gpus := _query_keras_gpus():
        return gpus
    raise UsageError(f"device is 'gpu': {_format_unusable_gpu()}")


def _query_keras_gpus() -> tuple[str, ...]:
    return tuple(name for name in import_keras().distribution.list_devices() if name.lower().startswith("gpu"))


def _format_unusable_gpu() -> str:
    backend_name = get_backend_name()
    if cuda.has_cuda_support(backend_name):
        remedy = "update the NVIDIA driver, or set TF_CPP_MIN_LOG_LEVEL=0 to see the cause"
    else:
        remedy = f"to enable it, {cuda.get_setup_instructions(backend_name)}"
    return f"an NVIDIA GPU was found, but {backend_name} cannot use it; {remedy}"
