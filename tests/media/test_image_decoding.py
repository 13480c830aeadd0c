"""Odd metadata, large images and the host's Pillow settings."""

import io
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
from PIL import Image

from ffmpeg_reference import SIZE
from footage import compute_mean_error, draw_panning_scene
from video2text import MediaError, limits
from video2text.media.reader import open_media

[ORIGINAL] = draw_panning_scene(1, 1, (SIZE, SIZE))
HOST_STATE_SCRIPT = """
import sys, warnings
import numpy, pillow_heif
from PIL import Image, ImageFile

def get_state():
    pillow_state = Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES
    return pillow_state, list(warnings.filters), pillow_heif.options.THUMBNAILS

warnings.simplefilter("error")
expected = get_state()
from video2text.media.reader import open_media
for name in sys.argv[1:]:
    open_media(name).sample([0.5], 16)
assert get_state() == expected
assert "HEIF" not in Image.OPEN
"""


def encode_image(image_format, **options):
    Image.fromarray(ORIGINAL).save(buffer := io.BytesIO(), image_format, quality=95, **options)
    return buffer.getvalue()


def insert_jpeg_segment(marker, data):
    content = encode_image("JPEG")
    return content[:2] + bytes([0xFF, marker]) + (len(data) + 2).to_bytes(2) + data + content[2:]


def insert_png_chunk(name, data, crc=None):
    content, header_end = encode_image("PNG"), 33
    chunk = len(data).to_bytes(4) + name + data + (crc or zlib.crc32(name + data)).to_bytes(4)
    return content[:header_end] + chunk + content[header_end:]


ODD_METADATA = {
    "garbage-exif.jpg": insert_jpeg_segment(0xE1, b"Exif\0\0garbage!"),
    "truncated-exif.jpg": insert_jpeg_segment(0xE1, b"Exif\0\0II*\0\x08\0\0\0\xff\xff\x12\x01"),
    "short-jfif.jpg": insert_jpeg_segment(0xE0, b"JFIF\0"),
    "short-icc.jpg": insert_jpeg_segment(0xE2, b"ICC_PROFILE\0"),
    "bad-mpo.jpg": insert_jpeg_segment(0xE2, b"MPF\0garbage!"),
    "garbage-exif.png": insert_png_chunk(b"eXIf", b"garbage!"),
    "bad-checksum.png": insert_png_chunk(b"tEXt", b"Title\0caf\xe9", crc=1),
    "large-text.png": insert_png_chunk(b"zTXt", b"Comment\0\0" + zlib.compress(b"a" * 2**21)),
    "bad-icc.png": insert_png_chunk(b"iCCP", b"name\0\x07garbage"),
    "short-resolution.png": insert_png_chunk(b"pHYs", b"\0"),
    "reserved-cicp.png": insert_png_chunk(b"cICP", bytes([200, 200, 0, 1])),
    "garbage-exif.avif": encode_image("AVIF", exif=b"MM\0*\0\0\0\x08" + bytes(6)).replace(b"MM\0*", b"????"),
    "garbage-exif.webp": encode_image("WEBP", exif=b"garbage!"),
}


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
@pytest.mark.parametrize("name", ODD_METADATA)
def test_odd_metadata_keeps_image(name):
    Path(name).write_bytes(ODD_METADATA[name])
    source = open_media(name)
    assert compute_mean_error(source.sample([0.5], SIZE).frames[0], ORIGINAL) < 3
    assert source.damage is None


def test_reader_leaves_host_settings_unchanged():
    pillow_heif.from_pillow(Image.fromarray(ORIGINAL)).save("a.heic")
    Path("truncated.jpg").write_bytes(encode_image("JPEG")[:-500])
    subprocess.run([sys.executable, "-c", HOST_STATE_SCRIPT, "a.heic", "truncated.jpg"], check=True)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("name", "mode"), [("a.jpg", "L"), ("a.png", "1")])
def test_200_megapixel_image_opens(name, mode):
    image = Image.new(mode, (16_320, 12_240))
    image.paste(255, (0, 0, 8160, 12_240))
    image.save(name)
    del image
    [frame] = open_media(name).sample([0.5], 224).frames
    assert (frame[100, 50, 0], frame[100, 170, 0]) == (255, 0)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("suffix", ["jpg", "tiff", "png"])
def test_image_over_host_pixel_limit_is_upright(monkeypatch, suffix):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(ORIGINAL)).save(f"a.{suffix}", exif=exif)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert compute_mean_error(open_media(f"a.{suffix}").sample([0.5], SIZE).frames[0], ORIGINAL) < 3


@pytest.mark.parametrize("host_limit", [None, 100])
@pytest.mark.parametrize("progressive", [False, True])
def test_truncated_jpeg_reports_damage(monkeypatch, host_limit, progressive):
    Path("a.jpg").write_bytes(encode_image("JPEG", progressive=progressive)[:-800])
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", host_limit)
    source = open_media("a.jpg")
    assert compute_mean_error(source.sample([0.5], SIZE).frames[0, :30], ORIGINAL[:30]) < 3
    assert source.damage


@pytest.mark.parametrize("suffix", ["jpg", "tiff", "png", "bmp", "gif", "webp", "avif"])
def test_pixel_limit_holds_when_host_has_none(monkeypatch, suffix):
    Image.fromarray(ORIGINAL).save(f"a.{suffix}")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", None)
    monkeypatch.setattr(limits, "MAX_PIXELS", SIZE * SIZE - 1)
    with pytest.raises(MediaError, match="128×128 is over the limit of 16,383 pixels"):
        open_media(f"a.{suffix}").sample([0.5], SIZE)


def test_image_without_pixel_data_is_named_failure():
    Path("a.png").write_bytes(encode_image("PNG")[:50])
    with pytest.raises(MediaError, match=r"a\.png: .*damaged"):
        open_media("a.png").sample([0.5], SIZE)
