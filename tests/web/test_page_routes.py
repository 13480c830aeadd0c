"""The routes that the page needs beyond captions and corrections, with a stub captioner."""

import io
import zipfile
from pathlib import Path

import pytest
from PIL import Image

from processes import wait_until
from stub_captioner import write_color_image, write_color_video
from video2text.media.reader import open_media


def upload_file(server, path):
    return server.client.post(f"/api/media?name={path.name}", data=path.read_bytes()).json["id"]


@pytest.mark.parametrize(
    ("route", "name", "expected"),
    [
        ("subtitles.srt", "film.srt", "00:00:03,000 --> 00:00:06,000\nmy shot"),
        ("export/txt", "film.txt", "00:00:06.000  my shot"),
        ("export/json", "film.json", '"caption": "my shot"'),
        ("export/csv", "film.csv", '3.0,6.0,"my shot"'),
        ("export/chapters", "film.ffmeta", "START=3000\nEND=6000\ntitle=my shot"),
        ("export/summary", "film.summary.txt", "shot"),
        ("export/xmp", "film.mp4.xmp", ">my title<"),
    ],
)
def test_export_has_corrections(server, film, route, name, expected):
    for body in {"caption": "my title"}, {"caption": "my shot", "start": 3, "end": 6}:
        server.client.post("/api/media/1/corrections", json=body)
    response = server.client.get(f"/api/media/1/{route}")
    assert response.headers["Content-Disposition"] == f"attachment; filename={name}"
    assert expected in response.text


def test_xmp_export_of_blank_file_has_no_description(server):
    Image.new("RGB", (8, 8)).save(path := Path("black.png"))
    response = server.client.get(f"/api/media/{upload_file(server, path)}/export/xmp")
    assert (response.status_code, "dc:description" in response.text) == (200, False)


def test_cut_holds_only_its_range(server, film):
    with server.client.get("/api/media/1/cut?start=3&end=6") as response:
        Path("cut.mp4").write_bytes(response.data)
    assert [frame.to_rgb(2, 2)[0, 0].argmax() for frame in open_media("cut.mp4").iter_frames()] == [1] * 30


def test_invalid_parameters_are_rejected(server, film):
    for url in "media/1/cut", "media/1/cut?start=nan&end=1", "search?like=1&start=2", "directories?path=%00":
        assert server.client.get(f"/api/{url}").status_code == 400
    for body in {}, {"path": ""}, {"path": 1}, {"path": str(film)}, {"path": "media", "ocr": "no"}:
        assert server.client.post("/api/indexing", json=body).status_code == 400
    for files in None, [1], [{"path": 1}], [{"confidence": "high"}]:
        assert server.client.post("/api/queue.csv", json={"files": files}).status_code == 400
    assert server.client.get(f"/api/shots?offset={10**30}").json["results"] == []
    assert server.client.get("/api/clusters/shots?name=unknown").status_code == 404


def test_indexing_runs_one_job_and_names_failed_files(server):
    write_color_image("media/a.png", "blue")
    Path("media/b.mp4").write_text("words")
    server.captioner.gate.clear()
    assert [server.client.post("/api/indexing", json={"path": "media"}).status_code for _ in range(2)] == [200, 409]
    server.captioner.gate.set()
    wait_until(lambda: server.client.get("/api/indexing").json["state"] == "finished")
    job = server.client.get("/api/indexing").json
    assert (job["done"], job["failed"], "b.mp4: not a video" in job["errors"][0]) == (2, 1, True)


def test_stopping_server_cancels_indexing(server):
    write_color_image("media/a.png", "blue")
    server.captioner.gate.clear()
    server.client.post("/api/indexing", json={"path": "media"})
    server.stop()
    assert server.client.get("/api/indexing").json["state"] == "cancelled"


def test_undo_reverts_each_change_without_file(server, film):
    for caption in "first", "second":
        response = server.client.post("/api/media/1/corrections", json={"caption": caption})
    server.client.delete(f"/api/corrections/{response.json['correction']['id']}")
    film.unlink()
    for expected in ["second"], ["first"], []:
        server.client.post("/api/corrections/undo")
        assert [caption for *_, caption in server.list_corrections()] == expected
    assert server.client.post("/api/corrections/undo").status_code == 409


def test_queue_evicts_neither_corrected_nor_open_upload(server, monkeypatch):
    monkeypatch.setattr("video2text.web.media_store.MAX_ENTRY_COUNT", 1)
    corrected_id = upload_file(server, write_color_video("film.mp4"))
    server.client.post(f"/api/media/{corrected_id}/corrections", json={"caption": "my shot", "start": 3, "end": 6})
    open_id = upload_file(server, write_color_image("open.png", "red"))
    assert "a red dog" in server.client.get(f"/api/media/{open_id}/timeline").text
    queued_ids = [upload_file(server, write_color_image("queued.png", "green", seed)) for seed in range(2)]
    statuses = [server.client.get(f"/api/media/{key}/status").status_code for key in (open_id, *queued_ids)]
    assert statuses == [200, 404, 200]
    with server.client.get("/api/corrections.zip") as response:
        assert zipfile.ZipFile(io.BytesIO(response.data)).namelist()[0].endswith("film_3000-6000.mp4")
