"""Reuse of cached features by content, retirement, migration from format 1, and the entries that training gets."""

import json
import os
import shutil
import tempfile
from dataclasses import asdict
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from footage import COLORS
from processes import get_unprivileged_options, start_process, wait_for_process
from video2text.annotations.reader import read_labels
from video2text.backbones import BACKBONES
from video2text.errors import LabelError
from video2text.features.cache import CacheEntry, write_entry
from video2text.features.cache_builder import CacheBuilder
from video2text.features.cache_updater import RETENTION_DAYS
from video2text.features.training_entries import list_training_entries
from video2text.media import file_identity
from video2text.runtime.files import get_file_signature

BACKBONE = "efficientnet_b0"
CACHE = Path("cache")

pytestmark = pytest.mark.usefixtures("backbone_calls")


def write_images(directory, suffix=".bmp", **colors_by_stem):
    """BMP files of one size, so that only their content distinguishes them."""
    Path(directory).mkdir(parents=True, exist_ok=True)
    for stem, color in colors_by_stem.items():
        Image.new("RGB", (8, 8), COLORS[color]).save(Path(directory, stem + suffix))


def update_cache(*paths):
    """Return the number of files whose features were computed."""
    outcomes = list(CacheBuilder(paths, BACKBONES[BACKBONE], CACHE).run())
    assert [outcome.error for outcome in outcomes if outcome.error] == []
    return sum(bool(outcome.result or outcome.error) for outcome in outcomes)


def read_training_colors():
    """Return the color that each training entry's features encode, by its source's relative path."""
    names = {color: name for name, color in COLORS.items()}
    return {
        os.path.relpath(source): names[tuple(entry.read(["features"])["features"][0].round())]
        for source, entry in list_training_entries(CACHE, BACKBONE).entries.items()
    }


def match_captions(*ids):
    """Return the relative path of the training entry that each of `ids` matches."""
    Path("labels.txt").write_text("".join(f"{clip_id} a caption\n" for clip_id in ids))
    matches = list_training_entries(CACHE, BACKBONE).match_captions(read_labels(Path("labels.txt")))
    return {clip_id: os.path.relpath(clip.path) for clip, [clip_id] in matches.items()}


def convert_to_format_1():
    for path in CACHE.rglob("*.h5"):
        origin = asdict(CacheEntry.open(path).origin)
        del origin["content_id"], origin["device_id"]
        origin["stamp"] = get_file_signature(Path(origin["source"]))
        with h5py.File(path, "r+") as file:
            file.attrs.update(format=1, origin=np.bytes_(json.dumps(origin)))
    (CACHE / BACKBONE / "checked.json").write_text('{"a.h5": "1:2 3:4 fingerprint"}')


def test_second_run_opens_no_entry_and_hashes_no_file(monkeypatch):
    write_images("clips", a="red", b="blue")
    update_cache("clips")
    monkeypatch.delattr(CacheEntry, "open")
    monkeypatch.delattr(file_identity, "compute_content_id")
    assert CacheBuilder("clips", BACKBONES[BACKBONE], CACHE).pending_files == []


@pytest.mark.parametrize("has_ledger", [True, False])
def test_moved_directory_and_renamed_file_keep_features(has_ledger):
    write_images("old", a="red", b="blue")
    update_cache("old")
    Path("old").rename("new")
    Path("new/a.bmp").rename("new/c.bmp")
    if not has_ledger:
        (CACHE / BACKBONE / "checked.json").unlink()
    assert update_cache("new") == 0
    assert read_training_colors() == {"new/b.bmp": "blue", "new/c.bmp": "red"}
    assert len(list((CACHE / BACKBONE).iterdir())) == 3


def test_identical_copies_share_inference_and_each_trains(backbone_calls):
    write_images("clips", a="red", b="red")
    write_images("clips/more", a="red")
    assert (update_cache("clips"), len(backbone_calls)) == (1, 1)
    assert list(read_training_colors()) == ["clips/a.bmp", "clips/b.bmp", "clips/more/a.bmp"]


def test_replacement_with_same_size_and_time_is_detected():
    write_images("clips", a="red", b="green")
    update_cache("clips")
    status = os.stat("clips/a.bmp")
    write_images("clips", a="blue")
    os.utime("clips/a.bmp", ns=(status.st_atime_ns, status.st_mtime_ns))
    os.utime("clips/b.bmp", (1, 1))
    assert list_training_entries(CACHE, BACKBONE).changed_sources == [str(Path("clips/a.bmp").resolve())]
    assert read_training_colors() == {"clips/b.bmp": "green"}
    assert update_cache("clips") == 1
    assert read_training_colors() == {"clips/a.bmp": "blue", "clips/b.bmp": "green"}


@settings(max_examples=25)
@given(st.lists(st.dictionaries(st.sampled_from("abcd"), st.sampled_from(list(COLORS)), min_size=1), max_size=4))
def test_any_history_gives_each_file_its_features_and_computes_each_content_once(history):
    os.chdir(tempfile.mkdtemp(dir="."))
    computed_count = 0
    for colors in history:
        shutil.rmtree("clips", ignore_errors=True)
        write_images("clips", **colors)
        computed_count += update_cache("clips")
        assert read_training_colors() == {f"clips/{stem}.bmp": color for stem, color in colors.items()}
    assert computed_count == len({color for colors in history for color in colors.values()})
    os.chdir("..")


def test_deleted_file_is_retired_then_reusable_then_expires(run_command):
    write_images("clips", a="red", b="blue", c="green")
    update_cache("clips")
    Path("clips/a.bmp").rename("a.bmp")
    Path("clips/c.bmp").unlink()
    assert "2 retired" in run_command("extract", "clips", "--backbone", BACKBONE, "--cache", CACHE)[2]
    assert list(read_training_colors()) == ["clips/b.bmp"]
    assert update_cache("a.bmp") == 0
    [retired_path] = CACHE.rglob("*.retired")
    os.utime(retired_path, (0, retired_path.stat().st_mtime - (RETENTION_DAYS + 1) * 86_400))
    update_cache("clips")
    assert not retired_path.exists()


def test_entries_on_unmounted_drive_are_kept_and_train():
    write_images("drive", a="red")
    write_images("home", b="blue")
    update_cache("drive", "home")
    Path("drive").rename("unmounted")
    update_cache("home")
    Path("drive").mkdir()
    Path("drive/.DS_Store").touch()
    update_cache("drive", "home")
    assert read_training_colors() == {"drive/a.bmp": "red", "home/b.bmp": "blue"}


def test_absent_source_yields_to_namesake_only_when_ambiguous():
    write_images("old", clip="red")
    write_images("new", clip="blue")
    update_cache("old", "new")
    with pytest.raises(LabelError, match="both"):
        match_captions("clip.bmp")
    shutil.rmtree("old")
    assert match_captions("clip.bmp") == {"clip.bmp": "new/clip.bmp"}
    assert match_captions("old/clip", "new/clip") == {"old/clip": "old/clip.bmp", "new/clip": "new/clip.bmp"}


def test_caption_of_changed_source_goes_to_no_namesake():
    write_images("first", clip="red")
    write_images("second", clip="blue")
    update_cache("first", "second")
    write_images("first", clip="green")
    assert match_captions("first/clip") == {}


def test_format_1_migrates_unchanged_and_moved_files_without_inference():
    write_images("clips", ".png", a="red", b="blue", c="green")
    for index, name in enumerate("abc"):
        os.utime(f"clips/{name}.png", ns=(0, 10**18 + index + 1))
    update_cache("clips")
    convert_to_format_1()
    Path("other").mkdir()
    Path("clips/b.png").rename("other/b.png")
    Path("clips/c.png").rename("clips/d.png")
    assert update_cache("clips", "other") == 0
    assert read_training_colors() == {"clips/a.png": "red", "clips/d.png": "green", "other/b.png": "blue"}
    assert all(CacheEntry.open(path, verify=True).origin.content_id for path in CACHE.rglob("*.h5"))


def test_format_1_entry_is_not_given_to_other_content_with_same_stamp():
    for directory, color in ("first", "red"), ("second", "blue"):
        write_images(directory, a=color)
        os.utime(f"{directory}/a.bmp", (0, 10**9))
    update_cache("first")
    convert_to_format_1()
    shutil.rmtree("first")
    assert update_cache("second") == 1
    assert read_training_colors() == {"second/a.bmp": "blue"}


def test_format_1_reports_changed_source():
    write_images("clips", a="red", b="green")
    update_cache("clips")
    convert_to_format_1()
    write_images("clips", a="blue")
    os.utime("clips/a.bmp", (1, 1))
    assert read_training_colors() == {"clips/b.bmp": "green"}


def test_read_only_format_1_cache_is_used_as_it_is():
    write_images("clips", a="red")
    update_cache("clips")
    convert_to_format_1()
    (CACHE / BACKBONE).chmod(0o555)
    process = start_process("extract", "clips", "--backbone", BACKBONE, "--cache", CACHE, **get_unprivileged_options())
    status, _, stderr = wait_for_process(process)
    assert (status, stderr.startswith("0 extracted, 1 already")) == (0, True)
    assert read_training_colors() == {"clips/a.bmp": "red"}


@pytest.mark.parametrize(("suffix", "frame_count"), [(".png", 1), (".gif", 3)])
def test_format_1_entry_of_blank_decoding_is_reported_then_extracted_again(caplog, suffix, frame_count):
    write_images("clips", blank="red")
    for seed, stem in enumerate(["misdecoded", "valid"]):
        noise = np.random.default_rng(seed).integers(256, size=(frame_count, 8, 8, 3), dtype=np.uint8)
        first_image, *other_images = map(Image.fromarray, noise)
        first_image.save(f"clips/{stem}{suffix}", append_images=other_images)
    update_cache("clips")
    entry = CacheEntry.open(next(CACHE.rglob("misdecoded-*.h5")))
    expected = entry.read(["features"])["features"]
    blank_features = {"features": np.full_like(expected, 255), "motion": np.zeros((8, 48), np.float32)}
    write_entry(entry.path, entry.origin, [blank_features] * entry.view_count)
    convert_to_format_1()
    assert len(list_training_entries(CACHE, BACKBONE).entries) == 3
    assert "features of 1 clips" in caplog.text
    assert f"misdecoded{suffix}" in caplog.text
    assert (update_cache("clips"), update_cache("clips")) == (1, 0)
    np.testing.assert_array_equal(entry.read(["features"])["features"], expected)
