"""Transparency and high bit depths."""

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from ffmpeg_reference import SIZE
from footage import compute_mean_error, draw_panning_scene
from video2text.media.levels import scale_to_uint8
from video2text.media.reader import open_media
from video2text.media.source import is_blank


def test_uniform_image_keeps_level_and_transparency_is_white():
    Image.fromarray(np.full((8, 8), 0x4000, np.uint16)).save("deep.png")
    Image.new("RGBA", (8, 8), (0, 0, 0, 0)).save("clear.png")
    assert [open_media(name).sample([0.5], 4).frames.mean() for name in ("deep.png", "clear.png")] == [64, 255]


def draw_full_range_image():
    """Return an RGB image of shape (SIZE, SIZE, 3), with floats that span [0, 1] in each channel."""
    image = draw_panning_scene(1, 1, (SIZE, SIZE))[0].astype(float)
    return (image - image.min(axis=(0, 1))) / np.ptp(image, axis=(0, 1))


@pytest.mark.parametrize(
    ("name", "dtype", "black", "white"),
    [("a.png", np.uint16, 0, white) for white in (255, 1023, 4095, 65535)]
    + [("a.tiff", np.uint16, 0, 4095), ("a.tiff", np.uint16, 30_000, 31_000), ("a.tiff", np.int16, -1000, 3000)]
    + [("a.tiff", np.int32, 0, white) for white in (255, 65535, 2**31 - 1)]
    + [("a.tiff", np.float32, 0, white) for white in (1e-6, 1, 20, 255, 65535)]
    + [("a.tiff", np.float32, -1, 1), ("a.tiff", np.float64, 0, 1), ("a.tiff", np.uint32, 0, 2**32 - 1)],
)
@pytest.mark.parametrize("channel_count", [1, 3])
def test_deep_still_matches_8_bit_original(name, dtype, black, white, channel_count):
    image = draw_full_range_image()[..., :channel_count]
    samples = (black + image[..., ::-1] * (white - black)).astype(dtype)
    assert cv2.imwrite(name, samples, [cv2.IMWRITE_TIFF_COMPRESSION, 1] if name == "a.tiff" else [])
    assert compute_mean_error(open_media(name).sample([0.5], SIZE).frames[0], image * 255) < 3


@pytest.mark.parametrize("dtype", ["<f2", ">f4", "<u2", "i1"])
@pytest.mark.parametrize("layout", ["contiguous", "planar", "inverted", "rotated", "zero-alpha"])
def test_deep_tiff_layout_matches_8_bit_original(dtype, layout):
    image = draw_full_range_image()
    samples, options = {
        "contiguous": (image, {}),
        "planar": (image.transpose(2, 0, 1), {"planarconfig": "separate"}),
        "inverted": (1 - image[..., 0], {"photometric": "miniswhite"}),
        "rotated": (np.rot90(image), {"extratags": [(274, "H", 1, 6)]}),
        "zero-alpha": (np.dstack([image, image[..., 0] * 0]), {"extrasamples": ["unassalpha"]}),
    }[layout]
    if np.dtype(dtype).kind != "f":
        samples = np.iinfo(dtype).min + samples * (np.iinfo(dtype).max - np.iinfo(dtype).min)
    tifffile.imwrite("a.tiff", samples.astype(dtype), compression="zlib", **({"photometric": "rgb"} | options))
    expected = image[..., :1] if layout == "inverted" else image
    assert compute_mean_error(open_media("a.tiff").sample([0.5], SIZE).frames[0], expected * 255) < 3


@pytest.mark.parametrize(("dtype", "white"), [(np.uint16, 4095), (np.float32, 1)])
@pytest.mark.parametrize("channel_count", [1, 3])
def test_deep_tiff_with_lzw_matches_8_bit_original(dtype, white, channel_count):
    image = draw_full_range_image()[..., :channel_count]
    options = [cv2.IMWRITE_TIFF_COMPRESSION, cv2.IMWRITE_TIFF_COMPRESSION_LZW]
    assert cv2.imwrite("a.tiff", (image[..., ::-1] * white).astype(dtype), options)
    assert compute_mean_error(open_media("a.tiff").sample([0.5], SIZE).frames[0], image * 255) < 3


def test_invalid_floats_do_not_affect_range():
    image = draw_full_range_image()[..., 0].astype(np.float32)
    samples = image.copy()
    samples[0], samples[1], samples[2], samples[3, 0] = np.nan, np.inf, -3.4e38, 1e6
    assert compute_mean_error(scale_to_uint8(samples)[4:], image[4:] * 255) < 1


@given(arrays(st.sampled_from([np.uint16, np.int32, np.float32, np.float64]), (4, 4)))
def test_scale_to_uint8_preserves_order(samples):
    with np.errstate(over="raise", divide="raise"):
        scaled = scale_to_uint8(samples)
    is_number = ~np.isnan(samples)
    assert (np.diff(scaled[is_number][np.argsort(samples[is_number])].astype(int)) >= 0).all()


@pytest.mark.parametrize("name", ["a.png", "a.tiff", "a.webp"])
def test_all_zero_alpha_is_ignored(name):
    [image] = draw_panning_scene(1, 1, (2 * SIZE, 2 * SIZE))
    Image.fromarray(np.dstack([image, image[..., 0] * 0])).save(name, lossless=True, exact=True)
    assert compute_mean_error(open_media(name).sample([0.5], SIZE).frames[0], image[::2, ::2]) < 3


@pytest.mark.parametrize(("level", "expected_background"), [(255, 0), (0, 255)])
def test_logo_contrasts_with_background(level, expected_background):
    rgba = np.full((SIZE, SIZE, 4), level, np.uint8)
    rgba[..., 3] = np.pad(np.full((SIZE // 2, SIZE // 2), 255), SIZE // 4)
    Image.fromarray(rgba).save("logo.png")
    [frame] = open_media("logo.png").sample([0.5], 32).frames
    assert not is_blank(frame)
    assert (frame[0, 0, 0], frame[16, 16, 0]) == (expected_background, level)
