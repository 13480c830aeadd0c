"""Run each view as a cancellable job on the selected device. The server's threads inherit neither by themselves."""

import threading
from collections.abc import Callable, Generator
from contextlib import suppress
from contextvars import Context
from functools import wraps

from flask import Response, abort, make_response

from video2text.runtime.cancellation import JobCancelled, create_job_context
from video2text.runtime.devices import get_device, use_device


def make_cancellable(view: Callable[..., object], stop_event: threading.Event) -> Callable[..., Response]:
    """Wrap `view` so that it, and any response that it streams, uses the current device and ends on `stop_event`."""
    device = get_device()

    @wraps(view)
    def run_view(**arguments: object) -> Response:
        with use_device(device):
            context = create_job_context(stop_event)
        try:
            response = make_response(context.run(view, **arguments))
        except JobCancelled:
            abort(503, "the server is stopping")
        if isinstance(response.response, Generator):
            response.response = _iterate_in_context(response.response, context)
        return response

    return run_view


def _iterate_in_context[Chunk](chunks: Generator[Chunk], context: Context) -> Generator[Chunk]:
    try:
        with suppress(StopIteration):
            while True:
                yield context.run(next, chunks)
    finally:
        context.run(chunks.close)
