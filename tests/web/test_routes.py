"""The JSON API: captions, uploads, corrections and exports."""

import csv
import io
import json
import re
import shutil
import zipfile
from pathlib import Path

import pytest

import video2text
from indexes import write_image, write_two_shot_video
from video2text.annotations.reader import read_labels
from video2text.errors import MediaError
from video2text.runtime.files import SAMPLE_VIDEO
from video2text.web.media_store import MediaStore

BIRD = re.compile("bird|parrot|cockatoo")


def upload_file(client, path, name=None):
    return client.post("/api/media", query_string={"name": name or Path(path).name}, data=Path(path).read_bytes()).json


def post_correction(client, media_id, caption, **times):
    response = client.post(f"/api/media/{media_id}/corrections", json={"caption": caption, **times})
    assert response.status_code == 200, response.json
    return response.json["correction"]


def find_media_id(client, name):
    return next(hit["media"] for hit in client.get("/api/search?q=a").json["results"] if hit["path"].endswith(name))


def get_timeline_captions(client, media_id):
    return [json.loads(line)["caption"] for line in client.get(f"/api/media/{media_id}/timeline").text.splitlines()]


def add_to_index(paths):
    with video2text.Library("index") as library:
        assert library.add(paths) == []


def extract_archive(client):
    """Extract the ZIP export into `export/`, and return the captions that `train` reads from it."""
    with client.get("/api/corrections.zip") as response:
        zipfile.ZipFile(io.BytesIO(response.data)).extractall("export")
    captions = read_labels(Path("export/corrections.csv")).captions
    files = {path.relative_to("export").as_posix() for path in Path("export").rglob("*") if path.is_file()}
    assert files == {"corrections.csv", *captions}
    return captions


def test_caption_leaves_no_upload(client):
    assert BIRD.search(client.post("/api/caption?name=clip.mp4", data=SAMPLE_VIDEO.read_bytes()).json["caption"])
    form = {"file": (io.BytesIO(SAMPLE_VIDEO.read_bytes()), "a")}
    assert BIRD.search(client.post("/api/caption", data=form).json["caption"])
    for route in "media", "caption":
        response = client.post(f"/api/{route}?name=../../notes.mp4", data=b"words")
        assert (response.status_code, response.json["error"].startswith("notes.mp4: not a video")) == (422, True)
    assert list(Path("scratch").iterdir()) == []


def test_uploads_are_limited_in_size_and_count(client):
    client.application.config["MAX_CONTENT_LENGTH"] = 1000
    assert client.post("/api/media", data=SAMPLE_VIDEO.read_bytes()).status_code == 413
    media_store = MediaStore(Path("scratch"))
    for _ in range(20):
        media_store.add_upload("a.mp4", media_store.create_upload("video/mp4"))
    assert len(list(Path("scratch").iterdir())) == 16


def test_only_indexed_files_are_served(client):
    hit = client.get("/api/search?q=a parrot").json["results"][0]
    with client.get(f"/api/media/{hit['media']}/file") as response:
        assert response.data == SAMPLE_VIDEO.read_bytes()
    assert client.get(hit["thumbnail"]).data.startswith(b"\xff\xd8")
    for path in "/api/media/999/file", "/api/media/..%2Findex%2Findex.sqlite/file", "/static/../app.py":
        assert client.get(path).status_code == 404


def test_indexed_file_is_served_only_while_content_is_unchanged(client):
    add_to_index(write_image("a.bmp"))
    url = f"/api/media/{find_media_id(client, 'a.bmp')}/preview"
    Path("a.bmp").touch()
    assert client.get(url).status_code == 200
    write_image("a.bmp", "blue")
    assert client.get(url).status_code == 404
    add_to_index("a.bmp")
    assert client.get(url).status_code == 404


def test_upload_corrections_follow_content_not_name(client):
    for color in "red", "blue":
        media = upload_file(client, write_image(f"{color}.png", color), "IMG_0001.png")
        assert "correction" not in media
        post_correction(client, media["id"], f"my {color} logo")
        client.delete(f"/api/media/{media['id']}")
    assert [upload_file(client, name)["correction"] for name in ("red.png", "blue.png")] == [
        "my red logo",
        "my blue logo",
    ]
    add_to_index("red.png")
    assert client.get("/api/search?q=my red logo").json["results"][0]["caption"] == "my red logo"


def test_shot_correction_returns_with_upload_and_survives_whole_file_correction(client):
    media_id = upload_file(client, write_two_shot_video("film.mp4"))["id"]
    first_caption, _ = get_timeline_captions(client, media_id)
    post_correction(client, media_id, "Polly", start=3, end=6)
    post_correction(client, media_id, "the annual meeting")
    media = upload_file(client, "film.mp4", "renamed.mp4")
    assert media["correction"] == "the annual meeting"
    assert get_timeline_captions(client, media["id"]) == [first_caption, "Polly"]
    assert "Polly" in client.get(f"/api/media/{media['id']}/subtitles.srt").text


def test_corrections_are_listed_and_deleted(client, library):
    media_id = find_media_id(client, "bird.mp4")
    model_captions = get_timeline_captions(client, media_id)
    post_correction(client, media_id, "replaced")
    correction = post_correction(client, media_id, " my\n bird ")
    path = str((library / "media/bird.mp4").resolve())
    assert correction == {"id": correction["id"], "path": path, "start": None, "end": None, "caption": "my bird"}
    for url in "/api/corrections", f"/api/media/{media_id}/corrections":
        assert client.get(url).json == {"corrections": [correction]}
    assert client.delete(f"/api/corrections/{correction['id']}").json == {"corrections": 0}
    assert client.delete(f"/api/corrections/{correction['id']}").status_code == 404
    assert get_timeline_captions(client, media_id) == model_captions


@pytest.mark.parametrize(
    "body", [{"caption": " "}, {"caption": "a", "start": 2, "end": 1}, {"caption": "a", "end": "1"}, {}, []]
)
def test_invalid_correction_is_rejected(client, body):
    assert client.post(f"/api/media/{find_media_id(client, 'bird.mp4')}/corrections", json=body).status_code == 400


def test_archive_holds_every_file_that_it_names(client):
    media_id = find_media_id(client, "bird.mp4")
    post_correction(client, media_id, "=my bird, Polly")
    post_correction(client, media_id, "she turns", start=1, end=2)
    assert get_timeline_captions(client, media_id)[0] == "=my bird, Polly"
    post_correction(client, find_media_id(client, ".png"), "a slide")
    post_correction(client, upload_file(client, write_two_shot_video("film.mp4"))["id"], "an upload", start=0, end=3)
    (whole_file, captions), (cut, _), *others = extract_archive(client).items()
    assert (Path(whole_file).name, captions) == ("bird.mp4", ["=my bird, Polly"])
    assert Path("export", whole_file).read_bytes() == SAMPLE_VIDEO.read_bytes()
    assert video2text.load().caption(Path("export", cut)).duration == pytest.approx(1, abs=0.1)
    assert [captions for _, captions in others] == [["a slide"], ["an upload"]]


def test_exports_name_no_unavailable_file(client):
    names = "kept.png", "deleted.png", "replaced.png"
    add_to_index([write_image(name, color) for name, color in zip(names, ("red", "green", "blue"), strict=True)])
    for name in names:
        post_correction(client, find_media_id(client, name), f"the {Path(name).stem} image")
    post_correction(client, find_media_id(client, "bird.mp4"), "a cut", start=1, end=2)
    upload_id = upload_file(client, write_image("upload.png", shape="circle"))["id"]
    post_correction(client, upload_id, "an expired upload")
    client.delete(f"/api/media/{upload_id}")
    Path("deleted.png").unlink()
    shutil.copy("upload.png", "replaced.png")

    assert list(extract_archive(client).values()) == [["the kept image"], ["a cut"]]
    Path("corrections.csv").write_bytes(client.get("/api/corrections.csv").data)
    assert read_labels(Path("corrections.csv")).captions == {str(Path("kept.png").resolve()): ["the kept image"]}
    rows = csv.DictReader(Path("corrections.csv").read_text("utf-8-sig").splitlines())
    assert [Path(row["source"]).name for row in rows] == [*names, "bird.mp4", "upload.png"]


def test_preview_error_names_upload_by_client_name(client, monkeypatch):
    def fail(path):
        raise MediaError(f"{path}: the file is damaged")

    media = upload_file(client, write_image("a.png"), "holiday.png")
    monkeypatch.setattr("video2text.web.media_routes.open_media", fail)
    assert client.get(f"/api/media/{media['id']}/preview").json == {"error": "holiday.png: the file is damaged"}
