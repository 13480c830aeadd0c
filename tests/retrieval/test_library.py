"""`search`, `cluster` and the documented Python API."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from footage import COLORS, draw_moving_shape, draw_text_page, read_sample_frames
from indexes import write_image, write_two_shot_video
from video2text import Library, Video2TextError
from video2text.runtime.files import SAMPLE_VIDEO


def test_search_finds_file_by_sentence_or_clip(run_command, library):
    queries = "a white parrot", "a red square", "a slide about sales", SAMPLE_VIDEO
    status, stdout, _ = run_command("search", *queries, "--index", library / "index", "--json", "--top", 2)
    hits = list(map(json.loads, stdout.splitlines()))
    assert (status, [Path(hit["path"]).suffix for hit in hits[::2]]) == (0, [".mp4", ".avi", ".png", ".mp4"])
    assert hits[0].keys() >= {"query", "path", "start", "end", "score"}
    assert hits[0]["score"] >= hits[1]["score"]


def test_search_returns_time_range_of_shot(run_command):
    run_command("index", write_two_shot_video("film.mp4"))
    hit = json.loads(run_command("search", "a parrot", "--json", "--top", 1)[1])
    assert (hit["start"], hit["end"]) == (3, 6)


def test_search_without_index_names_index_command(run_command):
    status, _, stderr = run_command("search", "a dog")
    assert (status, "video2text index DIRECTORY" in stderr, Path("video_index").exists()) == (1, True, False)


def test_library_accepts_documented_keywords():
    image = write_image("media/a.png")
    with Library(folder="index", create=True) as library:
        assert (library.search("a square"), library.search_like(image), library.clusters()) == ([], [], [])
        assert library.add(paths=["media"], model="builtin") == []
        [text_hit] = library.search(sentence="a square", top=3)
        [image_hit] = library.search_like(media=image, top=3)
        [cluster] = library.clusters(count=2)
        assert text_hit.shot == image_hit.shot == cluster.shots[0]
        assert library.search("a square", top=0) == []
        with pytest.raises(Video2TextError, match="count must be at least 1, got -1"):
            library.clusters(-1)


@pytest.mark.parametrize("paths", ["media", Path("media"), "media/a.png", iter(["media"])])
def test_add_accepts_one_path_or_iterable(paths):
    write_image("media/a.png")
    with Library(create=True) as library:
        assert library.add(paths) == []
        assert [hit.shot.path.name for hit in library.search("a square")] == ["a.png"]


def test_search_sees_changes_by_another_connection():
    with Library(create=True) as reader, Library() as writer:
        assert reader.search("a square") == []
        writer.add(write_image("a.png"))
        assert len(reader.search("a square")) == 1
        writer.add_correction("a.png", "my logo")
        assert [hit.shot.caption for hit in reader.search("a square")] == ["my logo"]


def test_cluster_selects_count_and_names_clusters(run_command):
    Path("media").mkdir()
    birds, page = read_sample_frames(), draw_text_page()
    for index, color in enumerate(COLORS):
        images = {"bird": birds[3 * index], "page": np.roll(page, 9 * index, 1), "shape": draw_moving_shape(color)[8]}
        for category, image in images.items():
            Image.fromarray(image).save(f"media/{category}-{index}.png")
    shutil.copy("media/page-0.png", "media/page-9.png")
    run_command("index", "media")
    clusters = list(map(json.loads, run_command("cluster", "--json")[1].splitlines()))
    names = {"+".join({Path(shot["path"]).stem[:-2] for shot in c["shots"]}): c["name"] for c in clusters}
    assert ([cluster["size"] for cluster in clusters], sorted(names)) == ([4, 3, 3], ["bird", "page", "shape"])
    assert any(word in names["bird"] for word in ("bird", "parrot", "cockatoo"))
