"""Format signatures and header fields."""

import io
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from footage import draw_panning_scene, write_video
from video2text.media.image_header import identify_format, is_planar_tiff, read_image_size


@pytest.mark.parametrize(
    ("image_format", "options"),
    [("JPEG", {}), ("JPEG", {"progressive": True}), ("PNG", {}), ("TIFF", {}), ("TIFF", {"big_tiff": True})],
)
def test_read_image_size_matches_pillow(image_format, options):
    Image.new("RGB", (300, 20)).save("image", image_format, **options)
    assert identify_format(Path("image")) == image_format
    assert read_image_size(Path("image"), image_format) == (300, 20)


def test_read_image_size_skips_embedded_thumbnail():
    Image.new("RGB", (8, 8)).save(thumbnail := io.BytesIO(), "JPEG")
    Image.new("RGB", (300, 20)).save("image.jpg", comment=thumbnail.getvalue())
    assert read_image_size(Path("image.jpg"), "JPEG") == (300, 20)


def test_identify_format_rejects_video_and_text():
    Path("text").write_text("BMW is a make of car\n" * 5)
    assert identify_format(Path("text")) is None
    assert identify_format(write_video("clip.mp4", draw_panning_scene(1, 2))) is None


@pytest.mark.parametrize("layout", ["contig", "separate"])
def test_is_planar_tiff_reads_planar_configuration(layout):
    tifffile.imwrite("a.tiff", np.zeros((3, 8, 3), np.float32), photometric="rgb", planarconfig=layout)
    assert is_planar_tiff(Path("a.tiff")) == (layout == "separate")
