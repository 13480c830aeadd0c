"""The `extract` command."""

from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest

from footage import draw_moving_shape, draw_text_page, write_video
from video2text.backbones import BACKBONES
from video2text.features.cache import FeatureCache

BACKBONE = "efficientnet_b0"
BACKBONE_FLAGS = "--backbone", BACKBONE


def list_entries(backbone=BACKBONE):
    return FeatureCache(Path("feature_cache"), backbone).list_entries()


@pytest.mark.slow
def test_extract_default_backbone_gives_80_by_4096(run_command):
    write_video("videos/clip.avi", draw_moving_shape())
    assert run_command("extract", "videos/")[0] == 0
    [path] = Path("feature_cache").rglob("*.h5")
    with h5py.File(path) as file:
        assert (file["features"].shape, file["features"].dtype) == ((80, 4096), np.float32)


def test_extract_repeats_only_changed_files(run_command, monkeypatch, backbone_calls):
    for name, color in ("a", "red"), ("b", "green"):
        write_video(f"videos/{name}.mp4", draw_moving_shape(color))
    assert "2 extracted" in run_command("extract", "videos", *BACKBONE_FLAGS)[2]
    assert "0 extracted, 2 already" in run_command("extract", Path("videos").absolute(), *BACKBONE_FLAGS)[2]
    write_video("videos/b.mp4", draw_moving_shape("blue"))
    assert "1 extracted, 1 already" in run_command("extract", "videos", *BACKBONE_FLAGS)[2]
    monkeypatch.setitem(BACKBONES, BACKBONE, replace(BACKBONES[BACKBONE], frame_count=4))
    assert "2 extracted" in run_command("extract", "videos", *BACKBONE_FLAGS)[2]


def test_extract_separates_equal_names_and_continues_after_bad_file(run_command):
    write_video("videos/red/clip.mp4", draw_moving_shape("red"))
    write_video("videos/blue/clip.mp4", draw_moving_shape("blue"))
    Path("videos/empty.mp4").touch()
    Path("videos/notes.txt").write_text("not a clip")
    status, _, stderr = run_command("extract", "videos", *BACKBONE_FLAGS)
    assert (status, "empty.mp4: the file is empty" in stderr, "notes.txt" in stderr) == (1, True, False)
    assert stderr.endswith("1 failed, 1 skipped\n")
    blue, red = (entry.read(["features"])["features"] for entry in list_entries())
    assert not np.allclose(blue, red, atol=0.1)


@pytest.mark.parametrize(
    "corrupt", [lambda data: data[:999], lambda data: data[:-9000] + bytes(9000), lambda data: b""]
)
def test_extract_rebuilds_damaged_entry(run_command, corrupt):
    write_video("clip.mp4", draw_moving_shape())
    run_command("extract", "clip.mp4", *BACKBONE_FLAGS)
    [entry] = list_entries()
    expected = entry.path.read_bytes()
    entry.path.write_bytes(corrupt(expected))
    assert "1 extracted" in run_command("extract", "clip.mp4", *BACKBONE_FLAGS)[2]
    assert entry.path.read_bytes() == expected


def test_extract_keeps_backbones_apart_and_stores_image_views(run_command):
    from PIL import Image

    Image.fromarray(draw_text_page()).save("page.png")
    for name in BACKBONE, "siglip":
        assert run_command("extract", "page.png", "--backbone", name)[0] == 0
    [first], [second] = list_entries(), list_entries("siglip")
    assert (first.read(["grid"])["grid"].shape, second.read(["grid"])["grid"].shape) == ((49, 1280), (49, 768))
    assert not np.allclose(*(first.read(["features"], view)["features"] for view in (0, 1)))


def test_extract_refuses_entry_of_newer_format(run_command, backbone_calls):
    write_video("clip.mp4", draw_moving_shape())
    run_command("extract", "clip.mp4", *BACKBONE_FLAGS)
    with h5py.File(list_entries()[0].path, "r+") as file:
        file.attrs["format"] = 99
    status, _, stderr = run_command("extract", "clip.mp4", *BACKBONE_FLAGS)
    assert (status, "newer video2text" in stderr) == (1, True)


def test_extract_samples_short_visible_part_of_blank_video(run_command, backbone_calls):
    visible_frames = draw_moving_shape(count=2)
    write_video("clip.mp4", [*[visible_frames[0] * 0] * 200, *visible_frames])
    run_command("extract", "clip.mp4", *BACKBONE_FLAGS)
    assert list_entries()[0].read(["features"])["features"].min() > 200
