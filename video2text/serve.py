"""Serve a web page, on the loopback interface only, to caption, search and correct."""

import argparse
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlencode

from video2text.cli import command, console, options

if TYPE_CHECKING:
    from video2text.web.media_store import MediaStore

_EVICTION_INTERVAL_SECONDS = 0.5  # also bounds the delay of a signal that another thread receives
_TERMINATION_SIGNALS = "SIGTERM", "SIGHUP", "SIGQUIT"


def main(argv: Sequence[str] | None = None) -> int:
    parser = command.create_parser("serve", __doc__)
    options.add_model_argument(parser)
    options.add_index_argument(parser)
    options.add_device_argument(parser)
    parser.add_argument(
        "--port",
        type=options.create_range_parser(int, 0, 65535),
        default=8765,
        help="default: %(default)s; 0 selects a free port",
    )
    parser.add_argument("--no-browser", action="store_true", help="only print the URL")
    return command.execute_command(parser, run, argv)


def run(args: argparse.Namespace) -> None:
    import webbrowser

    from video2text.web.app import create_app, wait_for_indexing
    from video2text.web.http_server import create_http_server
    from video2text.web.media_store import MediaStore
    from video2text.web.security import get_token, write_redirect_page

    token = get_token()
    captioner = command.load_captioner(args.model)
    captioner.warm_up()
    with (
        _exit_on_termination_signals(),
        tempfile.TemporaryDirectory(prefix="video2text-", ignore_cleanup_errors=True) as scratch_directory,
    ):
        media_store, stop_event = MediaStore(Path(scratch_directory)), threading.Event()
        app = create_app(captioner, args.index.absolute(), media_store, token, stop_event)
        server = create_http_server(app, media_store, args.port)
        # In the main thread, waitress would catch a signal's exception before running requests can be cancelled.
        threading.Thread(target=server.run, daemon=True).start()
        url = f"http://127.0.0.1:{server.effective_port}/?{urlencode({'token': token})}"
        console.print_result(url)
        if sys.stdout.isatty() and not args.no_browser:
            write_redirect_page(url, redirect_path := Path(scratch_directory, "open.html"))
            console.log.info("If the page does not open, paste this URL into a browser.")
            threading.Thread(target=webbrowser.open, args=[redirect_path.as_uri()], daemon=True).start()
        try:
            with suppress(KeyboardInterrupt):
                _evict_periodically(media_store)
        finally:
            stop_event.set()
            server.task_dispatcher.shutdown()  # exiting while a thread is inside OpenVINO can crash the process
            wait_for_indexing(app)


@contextmanager
def _exit_on_termination_signals() -> Iterator[None]:
    """Raise `SystemExit` on a termination signal, so that the uploads are deleted. `nohup` keeps its effect."""
    signals = [getattr(signal, name) for name in _TERMINATION_SIGNALS if hasattr(signal, name)]
    handlers = {number: handler for number in signals if (handler := signal.getsignal(number)) != signal.SIG_IGN}

    def raise_system_exit(*_: object) -> None:
        for number in handlers:  # a closing terminal sends SIGHUP twice, and the second must not abort the cleanup
            signal.signal(number, signal.SIG_IGN)
        sys.exit(0)

    for number in handlers:
        signal.signal(number, raise_system_exit)
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _evict_periodically(media_store: MediaStore) -> None:
    while True:
        time.sleep(_EVICTION_INTERVAL_SECONDS)
        media_store.evict_expired_entries()


if __name__ == "__main__":
    raise SystemExit(main())
