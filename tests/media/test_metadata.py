import os
from datetime import datetime
from pathlib import Path

import pytest
from PIL import ExifTags, Image

from video2text.media.metadata import read_recording_date


@pytest.mark.parametrize(("offset", "expected"), [("+02:00", "2019-07-04T18:30:00+02:00"), ("", "2019-07-04T18:30:00")])
def test_image_date_comes_from_exif(offset, expected):
    exif = Image.Exif()
    exif[ExifTags.IFD.Exif] = {
        ExifTags.Base.DateTimeOriginal: "2019:07:04 18:30:00",
        ExifTags.Base.OffsetTimeOriginal: offset,
    }
    Image.new("RGB", (8, 8)).save("photo.jpg", exif=exif)
    assert read_recording_date(Path("photo.jpg")) == expected


def test_video_date_comes_from_container(ffmpeg):
    ffmpeg("-f", "lavfi", "-i", "testsrc=duration=0.1", "-metadata", "creation_time=2020-02-03T04:05:06Z", "clip.mp4")
    assert read_recording_date(Path("clip.mp4")) == "2020-02-03T04:05:06+00:00"


def test_date_defaults_to_modification_time():
    Image.new("RGB", (8, 8)).save("photo.png")
    os.utime("photo.png", (1e9, 1e9))
    assert datetime.fromisoformat(read_recording_date(Path("photo.png"))).timestamp() == 1e9
