"""Names of the files beside a video."""

import os
from pathlib import Path

from video2text.writers.sidecars import SidecarNamer


def test_namer_separates_equal_stems_and_lists_directory_once(monkeypatch):
    names = ["a.mp4", "a.MOV", "b.mp4", "b.jpg"]
    listings = iter([names])
    monkeypatch.setattr(os, "listdir", lambda _: next(listings))
    namer = SidecarNamer("vtt")
    assert [namer.get_path(Path(name)).name for name in names[:3]] == ["a.mp4.vtt", "a.MOV.vtt", "b.vtt"]


def test_namer_reserves_short_name_for_video_beside_still_image():
    paths = [Path("a.heic"), Path("a.mov"), Path("b.jpg")]
    for path in paths:
        path.touch()
    assert [SidecarNamer("vtt").get_path(path).name for path in paths] == ["a.heic.vtt", "a.vtt", "b.vtt"]
