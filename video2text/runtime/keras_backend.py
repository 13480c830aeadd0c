"""Select the Keras backend, and import it without its native start-up messages."""

import gc
import os
import re
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import ModuleType

from video2text.errors import UsageError
from video2text.runtime.files import get_cache_directory

_BACKEND_VARIABLE = "KERAS_BACKEND"
_STDERR_DESCRIPTOR = 2
# Abseil's info, warning and error lines, such as "I0000 00:00:1.5 42 port.cc:153] oneDNN custom operations are on".
_NATIVE_LOG_LINE = re.compile(rb"[IWE]\d{4} \d\d:\d\d:[\d.]+ +\d+ \S+:\d+\] |WARNING: All log messages before absl")

_import_lock = threading.RLock()


def get_backend_name() -> str:
    """Return the backend that Keras uses or, before its import, the one that `import_keras` will select."""
    with _import_lock:
        if keras := sys.modules.get("keras"):
            return keras.backend.backend()
        return os.environ.get(_BACKEND_VARIABLE) or "tensorflow"


def import_keras() -> ModuleType:
    """Import and return `keras`. Call it before any `import keras` statement.

    The backend is TensorFlow unless KERAS_BACKEND is set, whatever ~/.keras/keras.json specifies. If the host
    program has already imported Keras, its backend is kept.

    Raises:
        UsageError: The backend is unknown or not installed.
    """
    with _import_lock:
        if keras := sys.modules.get("keras"):
            return keras
        backend_name = get_backend_name()
        # Allocate GPU memory on demand, so that other processes can share the device.
        os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        with _override_backend(backend_name), _filter_native_log(), _pause_garbage_collection():
            try:
                import keras as imported_keras
            except (ImportError, ValueError) as error:
                raise UsageError(
                    f"cannot import Keras with the {backend_name!r} backend ({error}); "
                    f"install that backend, or set {_BACKEND_VARIABLE} to one that is installed"
                ) from error
            _initialize_backend(backend_name)
        return imported_keras


def _initialize_backend(backend_name: str) -> None:
    if backend_name == "tensorflow":
        import tensorflow as tf

        tf.config.list_physical_devices()  # probes CUDA now, while its errors are filtered
    elif backend_name == "jax":
        import jax

        if not jax.config.jax_compilation_cache_dir:
            jax.config.update("jax_compilation_cache_dir", str(get_cache_directory() / "compiled" / "xla"))


@contextmanager
def _override_backend(backend_name: str) -> Iterator[None]:
    """Set KERAS_BACKEND for the duration of the block. It takes precedence over keras.json."""
    previous_value = os.environ.get(_BACKEND_VARIABLE)
    os.environ[_BACKEND_VARIABLE] = backend_name
    try:
        yield
    finally:
        if previous_value is None:
            del os.environ[_BACKEND_VARIABLE]
        else:
            os.environ[_BACKEND_VARIABLE] = previous_value


@contextmanager
def _pause_garbage_collection() -> Iterator[None]:
    """Importing TensorFlow creates little garbage, but so many objects that collections take a fifth of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def _filter_native_log() -> Iterator[None]:
    """Buffer the stderr descriptor during the block, then write back all but the native log lines.

    TensorFlow emits some lines before it reads TF_CPP_MIN_LOG_LEVEL. If the user has lowered that level, nothing is
    filtered.
    """
    if os.environ.get("TF_CPP_MIN_LOG_LEVEL", "3") != "3" or sys.__stderr__ is None:
        yield
        return
    with ExitStack() as stack:
        captured = stack.enter_context(tempfile.TemporaryFile())
        stderr = stack.enter_context(open(os.dup(_STDERR_DESCRIPTOR), "wb"))
        os.dup2(captured.fileno(), _STDERR_DESCRIPTOR)
        try:
            yield
        finally:
            os.dup2(stderr.fileno(), _STDERR_DESCRIPTOR)
            captured.seek(0)
            stderr.writelines(line for line in captured if not _NATIVE_LOG_LINE.match(line))
