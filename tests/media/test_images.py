"""Still and animated images as sources."""

import numpy as np
import pillow_heif
import pytest
from PIL import Image

from ffmpeg_reference import SIZE
from footage import compute_mean_error, draw_panning_scene
from video2text.media.reader import open_media
from video2text.media.sampling import get_uniform_positions


def save_image(image, name, **options):
    """Save with Pillow or, for HEIF, with pillow_heif, whose plugin would stay registered."""
    if name.endswith(".heic"):
        pillow_heif.from_pillow(image).save(name, **options)
    else:
        image.save(name, **options)


@pytest.mark.parametrize(
    ("name", "mode"),
    [(f"a.{suffix}", "RGB") for suffix in ("JPG", "png", "bmp", "webp", "avif", "heic", "tiff", "gif")]
    + [("cmyk.jpg", "CMYK"), ("grey.jpg", "L"), ("palette.png", "P"), ("alpha.png", "RGBA")]
    + [("cmyk.tiff", "CMYK"), ("lab.tiff", "LAB"), ("grey-alpha.png", "LA"), ("palette-alpha.tiff", "PA")],
)
def test_still_matches_original(name, mode):
    image = Image.fromarray(draw_panning_scene(2, 1, (SIZE, SIZE))[0]).convert(mode)
    save_image(image, name, quality=95)
    source = open_media(name)
    assert source.is_still
    assert compute_mean_error(source.sample([0.5], SIZE).frames[0], np.asarray(image.convert("RGB"))) < 5


@pytest.mark.parametrize("suffix", ["jpg", "webp", "heic", "png", "tiff"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied(suffix, orientation):
    upright = draw_panning_scene(4, 1, (SIZE, SIZE))[0]
    rotated = np.rot90(upright, {1: 0, 2: 0, 3: 2, 4: 2, 5: -1, 6: 1, 7: 1, 8: -1}[orientation])
    exif = Image.Exif()
    exif[0x0112] = orientation
    stored = Image.fromarray(rotated[:, ::-1] if orientation in (2, 4, 5, 7) else rotated)
    save_image(stored, f"a.{suffix}", exif=exif.tobytes())
    assert compute_mean_error(open_media(f"a.{suffix}").sample([0.5], SIZE).frames[0], upright) < 5


@pytest.mark.parametrize("suffix", ["gif", "webp", "png"])
def test_animation_uses_frame_durations(suffix):
    first, *rest = (Image.new("RGB", (16, 16), color) for color in ("red", "lime", "blue"))
    first.save(f"a.{suffix}", save_all=True, append_images=rest, duration=[100, 100, 600])
    source = open_media(f"a.{suffix}")
    sample = source.sample(get_uniform_positions(8), 4)
    assert sample.frames[sample.indices].mean(axis=(1, 2)).argmax(axis=1).tolist() == [0, 1, 2, 2, 2, 2, 2, 2]
    assert source.duration == pytest.approx(0.8)
