"""Limit BLAS to one thread while worker threads are running."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_active_limit = ExitStack()
_holder_count = 0


@contextmanager
def limit_blas_threads(controller: ThreadpoolController) -> Iterator[None]:
    """Use one BLAS thread during the block. BLAS threads spin-wait, which halves throughput when cores are shared.

    The limit is process-wide, so it is reference-counted: overlapping blocks can end in any order and in any thread,
    and the last one restores the original thread count.
    """
    global _holder_count
    with _lock:
        if _holder_count == 0:
            _active_limit.enter_context(_hold_limit(controller))
        _holder_count += 1
    try:
        yield
    finally:
        with _lock:
            _holder_count -= 1
            if _holder_count == 0:
                _active_limit.close()


@contextmanager
def _hold_limit(controller: ThreadpoolController) -> Iterator[None]:
    """Hold the limit in a dedicated thread, as threadpoolctl lets only the thread that set it restore OpenBLAS's."""
    is_applied, is_released = threading.Event(), threading.Event()

    def apply_until_released() -> None:
        try:
            with controller.limit(limits=1, user_api="blas"):
                is_applied.set()
                is_released.wait()
        finally:
            is_applied.set()

    thread = threading.Thread(target=apply_until_released, daemon=True)
    thread.start()
    is_applied.wait()
    try:
        yield
    finally:
        is_released.set()
        thread.join()
