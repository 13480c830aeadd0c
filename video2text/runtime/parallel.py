"""Apply a function to many files, on local threads or on a Dask cluster."""

import errno
import logging
import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from video2text.errors import MediaError, Video2TextError
from video2text.runtime import devices
from video2text.runtime.blas import limit_blas_threads
from video2text.runtime.cancellation import check_cancelled, create_job_context, wait_for_result
from video2text.runtime.extras import require_extra

_MIN_THREAD_COUNT, _MAX_THREAD_COUNT = 2, 32
_CONNECT_TIMEOUT_SECONDS = 15
_WORKER_TIMEOUT_SECONDS = 60
_MAX_PENDING_CLUSTER_JOBS = 512
_STORAGE_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Executor:
    submit: Callable[..., Any]
    """Takes a function and its arguments, and returns a future."""
    get_result: Callable[[Any, Any], Any]
    """Takes an item and its future, and blocks until the result is available."""
    max_pending_jobs: int


@dataclass(frozen=True)
class _ClusterCancelEvent:
    """Dask cannot interrupt a running task, but its worker marks the task as cancelled once no client requires it."""

    task: Any
    """The worker's `TaskState`."""

    def is_set(self) -> bool:
        return bool(self.task.state == "cancelled")


def map_files[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], scheduler: str | None = None
) -> Iterator[tuple[Item, Result | MediaError]]:
    """Apply `function` to each item in parallel, on the current device. Closing the iterator cancels all jobs.

    Args:
        function: Processes one file. It should call `check_cancelled` in long loops. Threads saturate the cores, as
            decoding and inference release the GIL. For a cluster it must be picklable.
        items: Paths, frame arrays, or objects whose `str` is the input path. For a cluster, paths must be absolute.
        scheduler: Address of a Dask scheduler, or None for local threads.

    Yields:
        `(item, result)` in input order, as soon as available. If the item failed, the result is a `MediaError` that
        names it. An error that is independent of the item, such as a missing model or a full disk, is raised.
    """
    with _open_cluster(scheduler) if scheduler else _open_local_executor() as executor:
        run_job = partial(_run_job, function, devices.get_device())
        pending: deque[tuple[Item, Any]] = deque()
        for item in items:
            pending.append((item, executor.submit(run_job, item)))
            if len(pending) >= executor.max_pending_jobs:
                yield pending[0][0], executor.get_result(*pending.popleft())
        while pending:
            yield pending[0][0], executor.get_result(*pending.popleft())


def prefetch_items[Item](items: Iterator[Item], count: int = 1) -> Generator[Item]:
    """Yield `items`, computing up to `count` ahead in a background thread. None ends the stream."""
    with open_thread_pool(1) as submit:
        pending = deque(submit(next, items, None) for _ in range(count))
        while (item := wait_for_result(pending.popleft())) is not None:
            pending.append(submit(next, items, None))
            yield item


def map_ahead[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], thread_count: int
) -> Iterator[Result]:
    """Yield `function(item)` in order, computing up to `thread_count` results at a time, ahead of the consumer."""
    with (
        open_thread_pool(thread_count) as submit,
        closing(prefetch_items((submit(function, item) for item in items), thread_count)) as futures,
    ):
        yield from map(wait_for_result, futures)


def _run_job[Item, Result](function: Callable[[Item], Result], device: str, item: Item) -> Result | MediaError:
    try:
        with devices.use_device(device):
            return function(item)
    except MediaError as error:
        return error.with_traceback(None)
    except Exception as error:  # decoders raise many unrelated exception types
        item_name = "frames" if isinstance(item, np.ndarray) else str(item)
        if _is_fatal(error, item_name):
            raise
        log.debug("%s failed", item_name, exc_info=True)
        return MediaError(f"{item_name}: cannot be processed ({type(error).__name__}: {error})")


def _is_fatal(error: Exception, input_path: str) -> bool:
    """Return True if `error` comes from the request, the installation or an output file, not from the input."""
    if isinstance(error, Video2TextError | ImportError):
        return True
    # PyAV's errors subclass OSError too, and their `filename` can be the name of an FFmpeg function.
    if not isinstance(error, OSError) or type(error).__module__ != "builtins":
        return False
    if error.errno in _STORAGE_ERRNOS:
        return True
    return error.filename is not None and os.path.realpath(str(error.filename)) != os.path.realpath(input_path)


@contextmanager
def open_thread_pool(thread_count: int) -> Iterator[Callable[..., Future[Any]]]:
    """Yield a `submit` function. Jobs inherit the caller's context variables, and are cancelled when the block ends."""
    pool, cancel_event, blas_controller = ThreadPoolExecutor(thread_count), threading.Event(), ThreadpoolController()

    def run_in_worker(function: Callable[..., Any], *arguments: Any) -> Any:
        check_cancelled()
        with limit_blas_threads(blas_controller):
            return function(*arguments)

    try:
        yield lambda *call: pool.submit(create_job_context(cancel_event).run, run_in_worker, *call)
    finally:
        cancel_event.set()
        pool.shutdown(cancel_futures=True)


@contextmanager
def _open_local_executor() -> Iterator[_Executor]:
    thread_count = max(_MIN_THREAD_COUNT, min(devices.get_core_count(), _MAX_THREAD_COUNT))
    with open_thread_pool(thread_count) as submit:
        yield _Executor(submit, lambda _, future: wait_for_result(future), max_pending_jobs=2 * thread_count)


@contextmanager
def _open_cluster(address: str) -> Iterator[_Executor]:
    require_extra("cluster", "distributed", "--scheduler")
    from distributed import Client, KilledWorker

    def get_result(item: object, future: Any) -> Any:
        try:
            return future.result()
        except KilledWorker:
            return MediaError(f"{item}: every worker that processed this file died")

    try:
        client = Client(address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise Video2TextError(f"{address}: cannot connect to a Dask scheduler ({error})") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_WORKER_TIMEOUT_SECONDS)
        except TimeoutError as error:
            raise Video2TextError(f"{address}: the scheduler has no workers; start `dask worker {address}`") from error
        yield _Executor(partial(client.submit, _run_cluster_job, pure=False), get_result, _MAX_PENDING_CLUSTER_JOBS)


def _run_cluster_job(function: Callable[..., Any], *arguments: Any) -> Any:
    from distributed import get_worker

    worker = get_worker()
    cancel_event = _ClusterCancelEvent(worker.state.tasks[worker.get_current_task()])
    return create_job_context(cancel_event).run(function, *arguments)
