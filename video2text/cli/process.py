"""Process-wide state for a command. A program that calls a command's `main` gets its own state back."""

import atexit
import gc
import io
import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_CONVERTER_MODULE = "openvino.tools.ovc"


@contextmanager
def configure_process() -> Iterator[None]:
    """Make stdout UTF-8 for the block. If the process is the command itself, also tune its imports, output and exit."""
    with ExitStack() as stack:
        if _is_command_line_process():
            _silence_metadata_warnings()
            atexit.register(_skip_destructors)
            stack.enter_context(_skip_converter_import())
            stack.callback(_discard_unwritable_output)
        if isinstance(stdout := sys.stdout, io.TextIOWrapper):
            stack.enter_context(_use_utf8(stdout))
        yield


def _is_command_line_process() -> bool:
    """Return whether the process was started as `video2text`, `python -m video2text` or `python -m video2text.X`."""
    main_module = sys.modules.get("__main__")
    if spec := getattr(main_module, "__spec__", None):
        return bool(spec.parent == "video2text")
    return Path(getattr(main_module, "__file__", "")).name == "video2text"


def _silence_metadata_warnings() -> None:
    """Hide the image libraries' reports of malformed metadata, which name no file and do not affect the result."""
    warnings.filterwarnings("ignore", category=UserWarning, module="PIL")
    logging.getLogger("tifffile").setLevel(logging.CRITICAL)


def _skip_destructors() -> None:
    """Leave live objects to the operating system. Destroying the compiled models takes tenths of a second."""
    objects = gc.get_objects()
    objects.append(objects)
    gc.freeze()


@contextmanager
def _use_utf8(stream: io.TextIOWrapper) -> Iterator[None]:
    encoding, errors = stream.encoding, stream.errors
    stream.reconfigure(encoding="utf-8", errors="surrogateescape")
    try:
        yield
    finally:
        with suppress(OSError):  # `reconfigure` flushes, which fails again after a failed write
            stream.reconfigure(encoding=encoding, errors=errors)


def _discard_unwritable_output() -> None:
    """Redirect a stream that cannot be flushed, or the interpreter prints an exception and exits with status 120."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


@contextmanager
def _skip_converter_import() -> Iterator[None]:
    """Fail the optional import of the model converter in `import openvino`, which is a fifth of the start-up time.

    Importing `openvino.tools.ovc` explicitly still works; only the alias `openvino.convert_model` is missing.
    """
    finder = _ConverterImportBlocker(is_active="openvino" not in sys.modules)
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)


class _ConverterImportBlocker:
    """Rejects the first import of the converter, which is always the one in `openvino/__init__.py`."""

    def __init__(self, is_active: bool) -> None:
        self._is_active = is_active

    def find_spec(self, name: str, *_: object) -> None:
        if self._is_active and name == _CONVERTER_MODULE:
            self._is_active = False
            raise ModuleNotFoundError(f"{name} is skipped at start-up", name=name)
