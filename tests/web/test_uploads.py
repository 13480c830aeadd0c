"""Receiving an upload: form decoding, and the disk traffic and cleanup of the waitress server."""

import errno
import http.client
import json
import os
import threading
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from waitress import wasyncore

from processes import wait_until
from stub_captioner import write_color_video
from video2text.media.content_id import FULL_HASH_MAX_BYTES
from video2text.web.app import create_app
from video2text.web.http_server import create_http_server
from video2text.web.media_store import MediaStore
from video2text.web.uploads import Upload

AUTHORIZATION = {"Authorization": "Bearer secret"}
FORM_TYPE = "multipart/form-data; boundary=--edge"


def format_form(content, field_name="file", ending=b"\r\n"):
    return b"".join(
        [
            b'----edge\r\nContent-Disposition: form-data; name="note"\r\n\r\nwords\r\n----edge\r\n',
            f'Content-Disposition: form-data; name="{field_name}"; filename="café.mp4"\r\n\r\n'.encode(),
            content,
            b"\r\n----edge--" + ending,
        ]
    )


def read_io_counters():
    return {name[:-1]: int(value) for name, value in map(str.split, Path("/proc/self/io").read_text().splitlines())}


def post_upload(connection, body, headers):
    connection.request("POST", "/api/media?name=caf%C3%A9.mp4", body, headers)
    response = connection.getresponse()
    return response.status, json.load(response)


@pytest.fixture
def connection(stub_captioner):
    """A connection to an in-process waitress server that has its uploads in `scratch/`."""
    Path("scratch").mkdir()
    media_store = MediaStore(Path("scratch"))
    app = create_app(stub_captioner, Path("index").absolute(), media_store, "secret", threading.Event())
    server = create_http_server(app, media_store, 0)
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    with closing(http.client.HTTPConnection("127.0.0.1", int(server.effective_port), timeout=60)) as connection:
        yield connection
    server.task_dispatcher.shutdown()
    server.trigger.pull_trigger(lambda: wasyncore.close_all(server._map))
    thread.join()


@given(
    st.lists(st.sampled_from([b"\r", b"\n", b"-", b"edg", b"x" * 20])).map(b"".join),
    st.sampled_from([b"", b"\r\n"]),
    st.integers(1, 40),
)
def test_upload_decodes_form_in_chunks_of_any_size(content, ending, chunk_size):
    body = format_form(content, ending=ending)
    with closing(Upload(Path(), FORM_TYPE)) as upload:
        for start, end in pairwise(range(0, len(body) + chunk_size, chunk_size)):
            upload.write(body[start:end])
        assert (upload.finish(), upload.path.read_bytes()) == ("café.mp4", content)


@pytest.mark.skipif(not Path("/proc/self/io").exists(), reason="requires Linux's I/O counters")
@pytest.mark.parametrize("encoding", ["raw", "chunked", "form"])
def test_large_upload_is_written_once_and_not_read_in_full(connection, encoding):
    padding = (FULL_HASH_MAX_BYTES + 8).to_bytes(4) + b"free" + bytes(FULL_HASH_MAX_BYTES)
    content = write_color_video("film.mp4").read_bytes() + padding
    body = {"raw": content, "chunked": [content], "form": format_form(content)}[encoding]
    headers = AUTHORIZATION | {"Content-Type": FORM_TYPE if encoding == "form" else "video/mp4"}
    before = read_io_counters()
    status, media = post_upload(connection, body, headers)
    after = read_io_counters()
    assert (status, media["path"], media["caption"]) == (200, "café.mp4", "a red dog")
    assert after["wchar"] - before["wchar"] < 1.1 * len(content)
    assert after["rchar"] - before["rchar"] < 0.8 * len(content)
    assert [path.read_bytes() == content for path in Path("scratch").rglob("*.*")] == [True]


@pytest.mark.parametrize(
    ("body", "headers", "expected_status"),
    [
        (b"words", {}, 401),
        (b"", AUTHORIZATION, 422),
        (b"words", AUTHORIZATION, 422),
        (format_form(b"words", "video"), AUTHORIZATION | {"Content-Type": FORM_TYPE}, 400),
        (format_form(b"words")[:-9], AUTHORIZATION | {"Content-Type": FORM_TYPE}, 400),
        (b"x" * 3 * 2**20, AUTHORIZATION | {"Content-Type": FORM_TYPE}, 400),
    ],
    ids=["no token", "empty", "not media", "other field", "truncated form", "not a form"],
)
def test_rejected_upload_leaves_no_file(connection, body, headers, expected_status):
    assert post_upload(connection, body, headers)[0] == expected_status
    wait_until(lambda: not any(Path("scratch").iterdir()))


def test_interrupted_upload_leaves_no_file(connection):
    connection.request("POST", "/api/media", b"x" * 10, AUTHORIZATION | {"Content-Length": "1000"})
    wait_until(lambda: any(Path("scratch").iterdir()))
    connection.close()
    wait_until(lambda: not any(Path("scratch").iterdir()))


def test_disk_error_during_upload_is_reported(connection):
    Path("scratch").rmdir()
    assert post_upload(connection, b"words", AUTHORIZATION) == (507, {"error": os.strerror(errno.ENOENT)})


def test_evicted_upload_does_not_count_toward_size_limit(monkeypatch):
    monkeypatch.setattr("video2text.web.media_store._MAX_TOTAL_BYTES", 100)
    media_store, entries = MediaStore(Path()), []
    for byte_count in 10, 60, 60:
        (upload := media_store.create_upload("video/mp4")).write(bytes(byte_count))
        entries.append(media_store.add_upload("a.mp4", upload))
    assert [entry.path.exists() for entry in entries] == [True, False, True]
