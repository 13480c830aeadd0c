"""Ordering, error isolation, cancellation and the BLAS limit of parallel jobs."""

import errno
import os
import threading
import time

import av
import numpy as np
import pytest
from threadpoolctl import threadpool_info

from processes import wait_until
from video2text.errors import MediaError, ModelError
from video2text.runtime import devices
from video2text.runtime.cancellation import JobCancelled, check_cancelled
from video2text.runtime.parallel import map_ahead, map_files, prefetch_items


def map_with_failure(error):
    def process(name):
        if name == "bad.mp4":
            raise error
        return name.upper()

    return [result for _, result in map_files(process, ["a.mp4", "bad.mp4", "b.mp4"])]


def create_os_error(code, filename=None):
    return OSError(code, os.strerror(code), filename)


def get_blas_thread_counts():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def test_map_files_yields_in_input_order():
    delays = [0.03, 0, 0.01] * 30
    results = list(map_files(lambda index: time.sleep(delays[index] / 10) or -index, range(len(delays))))
    assert results == [(index, -index) for index in range(len(delays))]


@pytest.mark.parametrize(
    "error",
    [
        MediaError("bad.mp4: no video stream"),
        ValueError("unsupported color matrix"),
        MemoryError(),
        OSError("broken data stream"),
        create_os_error(errno.EIO),
        create_os_error(errno.ENOENT, "bad.mp4"),
        av.error.PermissionError(errno.EPERM, "Operation not permitted", "avcodec_send_packet()"),
    ],
    ids=repr,
)
def test_map_files_isolates_and_names_input_failure(error):
    first, failure, last = map_with_failure(error)
    assert (first, type(failure), last) == ("A.MP4", MediaError, "B.MP4")
    assert str(failure).startswith("bad.mp4: ")


@pytest.mark.parametrize(
    "error",
    [create_os_error(errno.ENOSPC), create_os_error(errno.EACCES, "cache/a.h5"), ModelError("damaged"), ImportError()],
    ids=repr,
)
def test_map_files_raises_output_and_model_errors(error):
    with pytest.raises(type(error)):
        map_with_failure(error)


def test_map_files_names_array_without_its_values():
    [(_, failure)] = map_files(lambda frames: frames[5], [np.zeros((1, 2, 2, 3), np.uint8)])
    assert str(failure).startswith("frames: cannot be processed (IndexError")


def iter_until_cancelled(items, has_started, was_cancelled):
    """Yield `items`, and then block until the calling job is cancelled."""
    yield from items
    has_started.set()
    try:
        wait_until(check_cancelled)
    except JobCancelled:
        was_cancelled.set()
        raise


def test_closing_map_files_cancels_job_and_its_prefetch_thread():
    has_started, was_cancelled = threading.Event(), threading.Event()
    items = iter_until_cancelled([], has_started, was_cancelled)
    results = map_files(lambda is_slow: is_slow and list(prefetch_items(items)), [False, True])
    next(results)
    assert has_started.wait(10)
    results.close()
    assert was_cancelled.is_set()
    check_cancelled()


def test_closing_map_files_cancels_job_on_dask_worker(tmp_path):
    distributed = pytest.importorskip("distributed")

    def wait_for_cancellation(is_slow):
        if is_slow:
            (tmp_path / "started").touch()
            try:
                wait_until(check_cancelled)
            except JobCancelled:
                (tmp_path / "cancelled").touch()
                raise

    options = {"n_workers": 1, "processes": False, "host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    with distributed.LocalCluster(threads_per_worker=2, **options) as cluster:
        results = map_files(wait_for_cancellation, [False, True], cluster.scheduler_address)
        next(results)
        wait_until((tmp_path / "started").exists)
        assert not (tmp_path / "cancelled").exists()
        results.close()
        wait_until((tmp_path / "cancelled").exists, timeout=30)
        assert list(map_files(abs, [-1], cluster.scheduler_address)) == [(-1, 1)]


def test_jobs_inherit_device_selection():
    with devices.use_device("cpu"):
        assert list(map_files(lambda _: devices.get_device(), [0])) == [(0, "cpu")]
        assert list(prefetch_items(devices.get_device() for _ in range(2))) == ["cpu", "cpu"]


def test_blas_limit_is_restored_after_overlapping_jobs_end_in_start_order():
    expected = get_blas_thread_counts()
    can_finish, started_indices = [threading.Event(), threading.Event()], []

    def observe_limit(index):
        if index is not None:
            started_indices.append(index)
            assert can_finish[index].wait(10)
        return get_blas_thread_counts()

    iterators = [map_files(observe_limit, [None, index]) for index in range(2)]
    for index, iterator in enumerate(iterators):
        next(iterator)
        wait_until(lambda index=index: index in started_indices)
    for index, iterator in enumerate(iterators):
        can_finish[index].set()
        assert next(iterator) == (index, {1})
    assert get_blas_thread_counts() == expected  # although both iterators are still open


def test_prefetch_items_reads_at_most_count_ahead():
    produced = []
    items = prefetch_items((produced.append(index) or index for index in range(10)), 3)
    assert next(items) == 0
    wait_until(lambda: len(produced) == 4)
    assert (len(produced), list(items)) == (4, list(range(1, 10)))


def test_map_ahead_overlaps_jobs_and_yields_in_order():
    barrier = threading.Barrier(2, timeout=10)
    assert list(map_ahead(lambda index: (barrier.wait(), -index)[1], range(6), 2)) == [0, -1, -2, -3, -4, -5]


def test_map_ahead_yields_result_before_next_item_and_cancels_its_source_when_closed():
    has_started, was_cancelled = threading.Event(), threading.Event()
    results = map_ahead(str, iter_until_cancelled([1], has_started, was_cancelled), 2)
    assert (next(results), has_started.wait(10)) == ("1", True)
    results.close()
    assert was_cancelled.is_set()
