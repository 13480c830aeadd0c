"""ICC profiles and HDR in still images."""

import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageCms
from PIL.PngImagePlugin import PngInfo

from ffmpeg_reference import SIZE
from footage import compute_mean_error, draw_panning_scene
from video2text.media.color import convert_cicp_to_srgb
from video2text.media.reader import open_media

PQ, HLG = 16, 18
ORIGINAL = (draw_panning_scene(3, 1, (SIZE, SIZE))[0] * 0.6 + 40).astype(np.uint8)


def encode_hdr(ffmpeg, transfer):
    """Return ORIGINAL in BT.2020 with an HDR transfer, as uint16 RGB, converted by FFmpeg's zscale."""
    Image.fromarray(ORIGINAL).save("original.png")
    filters = f"format=gbrp16le,zscale=tin=bt709:pin=bt709:t={transfer}:p=bt2020:npl=203,format=rgb48le"
    return np.frombuffer(ffmpeg("-i", "original.png", "-vf", filters, "-f", "rawvideo", "-"), "<u2").reshape(
        SIZE, -1, 3
    )


def create_swapped_profile():
    """Return an ICC profile that is sRGB with the red and blue primaries exchanged."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return profile.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")


@pytest.mark.parametrize("transfer", [PQ, HLG])
@pytest.mark.parametrize("suffix", ["heic", "avif", "png"])
def test_hdr_still_is_tone_mapped(ffmpeg, transfer, suffix):
    samples, name = encode_hdr(ffmpeg, transfer), f"hdr.{suffix}"
    if suffix == "heic":
        tags = {"color_primaries": 9, "transfer_characteristics": transfer, "matrix_coefficients": 9}
        pillow_heif.from_bytes("RGB;16", (SIZE, SIZE), samples.tobytes()).save(name, quality=95, **tags)
    elif suffix == "avif":
        cv2.imwrite("hdr.png", samples[..., ::-1])
        tags = f"-color_primaries 9 -color_trc {transfer} -colorspace 9 -pix_fmt yuv444p10le -crf 5 -cpu-used 8"
        ffmpeg("-i", "hdr.png", "-vf", "scale=out_color_matrix=bt2020", *tags.split(), name)
    else:
        chunks = PngInfo()
        chunks.add(b"cICP", bytes([9, transfer, 0, 1]))
        Image.fromarray((samples >> 8).astype(np.uint8)).save(name, pnginfo=chunks)
    error = compute_mean_error(open_media(name).sample([0.5], SIZE).frames[0], ORIGINAL)
    assert error < min(6, compute_mean_error(samples >> 8, ORIGINAL) / 2)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tiff", "avif", "heic"])
def test_icc_profile_is_applied(suffix):
    image = Image.fromarray(ORIGINAL[..., ::-1])
    image = pillow_heif.from_pillow(image) if suffix == "heic" else image
    image.save(f"a.{suffix}", icc_profile=create_swapped_profile(), quality=95)
    assert compute_mean_error(ORIGINAL[..., ::-1], ORIGINAL) > 10
    assert compute_mean_error(open_media(f"a.{suffix}").sample([0.5], SIZE).frames[0], ORIGINAL) < 3


@pytest.mark.parametrize(
    ("mode", "profile"),
    [("RGB", b"not a profile"), ("RGB", create_swapped_profile()[:200]), ("CMYK", create_swapped_profile())],
    ids=["invalid", "truncated", "wrong-mode"],
)
def test_unusable_icc_profile_is_ignored(mode, profile):
    Image.fromarray(ORIGINAL).convert(mode).save("a.jpg", icc_profile=profile, quality=95)
    assert compute_mean_error(open_media("a.jpg").sample([0.5], SIZE).frames[0], ORIGINAL) < 3


def test_display_p3_is_converted_to_srgb():
    srgb_red_in_p3 = np.array([[[234, 51, 35]]], np.uint8)
    assert convert_cicp_to_srgb(srgb_red_in_p3, primaries=12, transfer=13)[0, 0] == pytest.approx([255, 0, 0], abs=3)


def test_srgb_code_points_change_nothing():
    levels = np.arange(256, dtype=np.uint8).repeat(3).reshape(16, 16, 3)
    assert np.array_equal(convert_cicp_to_srgb(levels, primaries=1, transfer=13), levels)
