"""Which shots a correction applies to, and its life cycle in a library."""

import json
import math
import shutil
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from footage import draw_moving_shape, write_video
from indexes import search_all, write_image, write_two_shot_video
from video2text import Library, Video2TextError
from video2text.captioning.segments import CaptionSegment
from video2text.retrieval.corrections import Correction, match_corrections


@pytest.fixture(scope="module")
def indexed_film(tmp_path_factory):
    directory = tmp_path_factory.mktemp("film")
    with Library(directory / "index", create=True) as library:
        library.add([write_two_shot_video(directory / "film.mp4"), write_image(directory / "red.png")])
    return directory


@pytest.fixture
def film(indexed_film):
    """The path of a video with two shots, which a fresh `video_index/` holds."""
    shutil.copytree(indexed_film / "index", "video_index")
    return indexed_film / "film.mp4"


def get_corrected_captions(boundaries, time_ranges):
    """Return each segment's caption: the index of the time range that applies, or "model"."""
    model_captions = "dog cat horse car tree boat house".split()
    segments = [CaptionSegment(*times, model_captions.pop(), 0.5) for times in pairwise(boundaries)]
    corrections = [
        Correction(index, "id", Path("a.mp4"), *(time_range or (None, None)), str(index))
        for index, time_range in enumerate(time_ranges)
    ]
    return [
        segment.caption if segment.confidence == 1 else "model"
        for segment, _ in match_corrections(segments, corrections)
    ]


def get_best_hit(library, sentence):
    shot = library.search(sentence, 1)[0].shot
    return shot.start, shot.end, shot.caption


@pytest.mark.parametrize(
    ("boundaries", "time_ranges", "expected"),
    [
        ([0, 5], [None], ["0"]),
        ([0, 0], [None], ["0"]),
        ([0, 5], [(0, 5), None], ["0"]),
        ([0, 5], [None, (1, 2)], ["0"]),
        ([0, 9.5, 10], [None], ["model", "model"]),
        ([0, 3, 6], [(3.1, 6.1)], ["model", "0"]),
        ([0, 3, 6, 9], [(0, 6)], ["0", "0", "model"]),
        ([0, 3, 6], [(0, 3), (0, 6)], ["0", "1"]),
    ],
)
def test_match_corrections_selects_closest_target(boundaries, time_ranges, expected):
    assert get_corrected_captions(boundaries, time_ranges) == expected


def test_whole_file_correction_applies_to_uncorrected_shots_of_one_scene():
    captions = "a parrot is eating food", "a parrot is eating", "a parrot is eating"
    segments = [CaptionSegment(start, start + 1, caption, 0.5) for start, caption in enumerate(captions)]
    corrections = [Correction(1, "id", Path(), 2, 3, "shot"), Correction(2, "id", Path(), None, None, "whole")]
    assert [segment.caption for segment, _ in match_corrections(segments, corrections)] == ["whole", "whole", "shot"]


@given(st.lists(st.integers(0, 400), min_size=2, max_size=8, unique=True), st.data())
def test_shot_correction_changes_only_its_shot_despite_whole_file_correction(frame_indices, data):
    boundaries = [frame_index / 30 for frame_index in sorted(frame_indices)]
    target = data.draw(st.integers(0, len(boundaries) - 2))
    time_range = round(boundaries[target], 3), round(boundaries[target + 1], 3)
    expected = ["0" if index == target else "model" for index in range(len(boundaries) - 1)]
    assert get_corrected_captions(boundaries, [time_range, None]) == expected


def test_correction_is_searchable_and_outlives_its_file(run_command):
    for color in "red", "blue":
        write_video(f"media/{color}.mp4", draw_moving_shape(color))
    run_command("index", "media")
    with Library() as library:
        library.add_correction("media/blue.mp4", "grandmother's birthday party")
    shutil.move("media/blue.mp4", "blue.mp4")
    assert "1 removed" in run_command("index", "media")[2]
    shutil.move("blue.mp4", "media/blue.mp4")
    run_command("index", "media")
    hit = json.loads(run_command("search", "a birthday party", "--json", "--top", 1)[1])
    assert (Path(hit["path"]).name, hit["caption"]) == ("blue.mp4", "grandmother's birthday party")


def test_correction_of_any_target_is_searchable(film):
    with Library() as library:
        library.add_correction(film, "a wedding cake", 3, 6)
        library.add_correction(film, "a ski trip in Norway")
        library.add_correction(film, "a fire engine", 1, 1.5)
        assert get_best_hit(library, "a wedding cake") == (3, 6, "a wedding cake")
        assert get_best_hit(library, "skiing in Norway") == (0, 6, "a ski trip in Norway")
        assert get_best_hit(library, "a fire engine") == (1, 1.5, "a fire engine")
        assert len(library.search("a slide")) == 5  # three shots, and the two corrections that apply to none
        assert library.search_like(film, 5)[0].shot.path == film
        assert "a wedding cake" in [shot.caption for cluster in library.clusters() for shot in cluster.shots]


def test_whole_file_correction_of_blank_video_is_searchable(film):
    with Library() as library:
        library.add(write_video("dark.mp4", np.zeros((10, 48, 48, 3), np.uint8)))
        library.add_correction("dark.mp4", "a concert at night")
        assert library.search("a concert at night", 1)[0].shot.path.name == "dark.mp4"


def test_new_correction_replaces_same_target_only(film):
    with Library() as library:
        for caption, *times in ("old",), ("old", 3, 6), ("first shot", 0, 3), ("whole",), ("second shot", 3.04):
            library.add_correction(film, caption, *times)
        corrections = [(c.start, c.end, c.caption) for c in library.list_corrections(film)]
    assert corrections == [(0, 3, "first shot"), (None, None, "whole"), (3.04, 6, "second shot")]


def test_times_of_still_image_select_whole_file(film):
    with Library() as library:
        library.add_correction(film.with_name("red.png"), "old")
        library.add_correction(film.with_name("red.png"), "new", 0, 0)
        assert [(c.start, c.caption) for c in library.list_corrections()] == [(None, "new")]


def test_delete_correction_restores_model_caption_and_score(film):
    expected_shots = search_all()
    with Library() as library:
        expected_hits = library.search("a parrot")
        corrections = [library.add_correction(film, "a wedding cake", *times) for times in [(), (3, 6)]]
        assert library.search("a parrot") != expected_hits
        for correction in corrections:
            library.delete_correction(correction.id)
        assert (library.search("a parrot"), library.list_corrections()) == (expected_hits, [])
        with pytest.raises(Video2TextError, match=f"no correction with id {corrections[0].id}"):
            library.delete_correction(corrections[0].id)
    assert search_all() == expected_shots


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([" \n"], r"caption length must be in \[1, 1000\] characters, got 0"),
        ([None], "caption must be a string"),
        (["a", 2, 1], r"start must be at most end \(1\), got 2"),
        (["a", math.nan, 1], "start must be a number of seconds"),
        (["a", 0, True], "end must be a number of seconds"),
        (["a", 7, 8], r"start must be at most the duration \(6.000\), got 7"),
    ],
)
def test_add_correction_rejects_invalid_value(film, arguments, message):
    with Library() as library, pytest.raises(Video2TextError, match=message):
        library.add_correction(film, *arguments)
