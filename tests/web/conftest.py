import logging
import shutil
import threading
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright
from werkzeug.serving import make_server

import video2text
from processes import start_process
from stub_captioner import (
    CAPTIONS,
    StubCaptioner,
    embed_frames,
    embed_sentences,
    write_color_image,
    write_color_video,
)
from video2text.web.app import create_app, wait_for_indexing
from video2text.web.media_store import MediaStore


@pytest.fixture
def app(library):
    """The application, with the token "secret", a copy of the shared index, and uploads in `scratch/`."""
    Path("scratch").mkdir()
    index_directory = Path(shutil.copytree(library / "index", "index")).absolute()
    return create_app(video2text.load(), index_directory, MediaStore(Path("scratch")), "secret", threading.Event())


@pytest.fixture
def client(app):
    """An authenticated client."""
    client = app.test_client()
    client.environ_base["HTTP_AUTHORIZATION"] = "Bearer secret"
    return client


@pytest.fixture
def start_server(tmp_path):
    """Return a function that starts `serve` on `index/`, and returns the process and its URL.

    A server must leave nothing in its temporary directory.
    """
    temporary_directory, processes = tmp_path / "temporary", []
    temporary_directory.mkdir()

    def start(token="", **options):
        environment = {"TMPDIR": str(temporary_directory), "VIDEO2TEXT_TOKEN": token}
        processes.append(start_process("serve", "--port", 0, "--index", "index", env=environment, **options))
        return processes[-1], processes[-1].stdout.readline().strip()

    yield start
    for process in processes:
        process.terminate()
        process.communicate()
    assert list(temporary_directory.iterdir()) == []


@pytest.fixture
def stub_captioner(monkeypatch):
    """A `StubCaptioner`, with the library's query encoders replaced to match it."""
    monkeypatch.setattr("video2text.backbones.text_encoder.embed_with_siglip", embed_sentences)
    monkeypatch.setattr("video2text.retrieval.library.embed_media", embed_frames)
    generic_direction = embed_sentences(["generic"])[0]
    monkeypatch.setattr("video2text.retrieval.embeddings._compute_generic_direction", lambda: generic_direction)
    return StubCaptioner()


class StubServer:
    """An in-process server on `index/`, with the token "secret"."""

    def __init__(self, captioner, scratch_directory):
        self.captioner, self.media_store, self._stop_event = captioner, MediaStore(scratch_directory), threading.Event()
        self._app = create_app(captioner, Path("index").absolute(), self.media_store, "secret", self._stop_event)
        self._server = make_server("127.0.0.1", 0, self._app, threaded=True)
        self.origin = f"http://127.0.0.1:{self._server.port}"
        self.url = f"{self.origin}/?token=secret"
        self.client = self._app.test_client()
        self.client.environ_base["HTTP_AUTHORIZATION"] = "Bearer secret"
        self._thread = threading.Thread(target=self._server.serve_forever, args=[0.01])
        self._thread.start()

    def add_to_index(self, *paths, **options):
        with video2text.Library("index", create=True) as library:
            assert library.add(paths, self.captioner, **options) == []

    def list_corrections(self):
        records = self.client.get("/api/corrections").json["corrections"]
        return [(Path(record["path"]).name, record["start"], record["caption"]) for record in records]

    def stop(self):
        self._stop_event.set()
        self._server.shutdown()
        self._thread.join()
        wait_for_indexing(self._app)


@pytest.fixture
def start_stub_server(stub_captioner, tmp_path_factory, caplog):
    caplog.set_level(logging.WARNING, "werkzeug")
    servers = []

    def start():
        servers.append(StubServer(stub_captioner, tmp_path_factory.mktemp("scratch")))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()


@pytest.fixture
def server(start_stub_server):
    return start_stub_server()


@pytest.fixture(scope="module")
def browser_context():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        flags = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream", "--disable-gpu"]
        expect.set_options(timeout=30_000)
        yield playwright.chromium.launch(executable_path=chromium, args=flags).new_context()


@pytest.fixture
def page(browser_context, server):
    """The authenticated page. It must request no other origin, raise no exception and run no injected script."""
    page, violations, own_urls = browser_context.new_page(), [], (f"{server.origin}/", "data:", "blob:")
    page.on("request", lambda request: request.url.startswith(own_urls) or violations.append(request))
    page.on("pageerror", lambda error: violations.append(error))
    page.on("dialog", lambda dialog: violations.append(dialog))
    page.goto(server.url)
    yield page
    page.close()
    browser_context.clear_cookies()
    assert violations == []


@pytest.fixture
def film(server):
    """An indexed video with a red, a green and a blue shot."""
    server.add_to_index(path := write_color_video("media/film.mp4"))
    return path


@pytest.fixture
def photos(server):
    """Thirty indexed images: ten near-duplicates of each color."""
    for color in CAPTIONS:
        for index in range(10):
            write_color_image(f"photos/{color}-{index}.png", color, index)
    server.add_to_index("photos")
