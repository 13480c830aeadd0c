"""Conversion of video frames to upright sRGB."""

import av
import numpy as np
import pytest
from PIL import Image

from ffmpeg_reference import H264, SIZE, TEST_PATTERN, assert_matches_ffmpeg, decode_with_ffmpeg
from footage import compute_mean_error, draw_panning_scene, write_video
from video2text import MediaError
from video2text.media.reader import open_media

HDR_OPTIONS = (
    "-vf zscale=tin=bt709:pin=bt709:min=bt709:rin=tv:t={0}:p=bt2020:m=bt2020nc:npl=203,format=yuv420p10le "
    "-c:v libx264 -color_trc {0} -color_primaries bt2020 -colorspace bt2020nc"
)


def add_rotation_tag(path, degrees, mirrored=False):
    with av.open(path) as plain, av.open("rotated.mp4", "w") as rotated:
        stream = rotated.add_stream_from_template(plain.streams.video[0])
        stream.set_display_rotation(degrees, hflip=mirrored)
        for packet in plain.demux():
            if packet.size:
                packet.stream = stream
                rotated.mux(packet)


@pytest.mark.parametrize(
    ("pixel_format", "color_range", "max_error"),
    [
        ("yuv420p", "tv", 0),
        ("yuv420p", "pc", 0),
        ("yuv420p10le", "pc", 0),
        ("yuv422p10le", "pc", 3),
        ("yuv422p", "tv", 3),
    ],
)
def test_rotation_tag_gives_pixels_of_upright_encoding(ffmpeg, pixel_format, color_range, max_error):
    options = f"-c:v libx264 -qp 0 -colorspace bt709 -color_range {color_range}".split()
    source = write_video("plain.mp4", draw_panning_scene(1, 2))
    for name, rotation in ("upright.mp4", "null"), ("sideways.mp4", "transpose=clock"):
        ffmpeg("-i", source, "-vf", f"format={pixel_format},{rotation}", *options, name)
    add_rotation_tag("sideways.mp4", 90)
    expected, actual = (open_media(name).sample([0.5], SIZE).frames[0] for name in ("upright.mp4", "rotated.mp4"))
    assert compute_mean_error(actual, expected) <= max_error


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("mirrored", [False, True])
def test_rotation_and_mirroring_match_ffmpeg(ffmpeg, tmp_path, degrees, mirrored):
    add_rotation_tag(write_video("plain.mp4", draw_panning_scene(1, 4)), degrees, mirrored)
    assert_matches_ffmpeg(tmp_path / "rotated.mp4")
    assert next(open_media("rotated.mp4").iter_frames()).shape == ((90, 160) if degrees % 180 else (160, 90))


def test_shape_applies_pixel_aspect_ratio(ffmpeg):
    ffmpeg(*TEST_PATTERN, *f"-vf setsar=2 {H264}".split(), "wide.mp4")
    assert next(open_media("wide.mp4").iter_frames()).shape == (640, 180)


@pytest.mark.parametrize("transfer", ["smpte2084", "arib-std-b67"])
def test_tone_mapping_restores_sdr_original(ffmpeg, transfer):
    frames = (draw_panning_scene(3, 2) * 0.6 + 40).astype(np.uint8)
    Image.fromarray(frames[0]).save("scene.png")
    ffmpeg("-i", "scene.png", "-vf", "scale=out_color_matrix=bt709,format=yuv420p", "-colorspace", "bt709", "sdr.mkv")
    ffmpeg("-i", "sdr.mkv", *HDR_OPTIONS.format(transfer).split(), "hdr.mkv")
    [expected], [unmapped] = decode_with_ffmpeg("sdr.mkv")[0], decode_with_ffmpeg("hdr.mkv")[0]
    actual = open_media("hdr.mkv").sample([0.5], SIZE).frames[0]
    assert compute_mean_error(actual, expected) < min(6, compute_mean_error(unmapped, expected) / 2)


@pytest.mark.parametrize("name", ["hdr10.mp4", "iphone-dolby-vision.MOV"])
def test_tone_mapping_of_real_video_matches_ffmpeg(ffmpeg, data, name):
    mapping = "zscale=t=linear:npl=203,format=gbrpf32le,zscale=p=bt709,tonemap=mobius:desat=0,"
    mapping += "zscale=t=bt709:m=bt709:r=tv,format=yuv444p"
    mapped, unmapped = (decode_with_ffmpeg(data / "media" / name, filters)[0][0] for filters in (mapping, "null"))
    actual = next(open_media(data / "media" / name).iter_frames()).to_rgb(SIZE, SIZE)
    assert compute_mean_error(actual, mapped) < min(10, compute_mean_error(unmapped, mapped) / 1.5)


def test_interlaced_frame_uses_top_field(ffmpeg):
    ffmpeg(*TEST_PATTERN, "-vf", "tinterlace=interleave_top", "-flags", "+ilme+ildct", "-crf", "8", "fields.mp4")
    top_field, both_fields = (decode_with_ffmpeg("fields.mp4", filters)[0][4] for filters in ("field=top", "null"))
    actual = [frame.to_rgb(SIZE, SIZE) for frame in open_media("fields.mp4").iter_frames()][4]
    assert compute_mean_error(actual, top_field) < 0.8 * compute_mean_error(actual, both_fields)


def test_transparent_video_is_composited_over_white(ffmpeg):
    Image.new("RGBA", (64, 64), (255, 0, 0, 128)).save("half.png")
    ffmpeg("-loop", "1", "-i", "half.png", "-frames:v", "3", "-c:v", "png", "alpha.mov")
    assert open_media("alpha.mov").sample([0.5], SIZE).frames[0, 9, 9] == pytest.approx([255, 127, 127], abs=2)


@pytest.mark.parametrize("field", ["matrix_coefficients", "colour_primaries", "transfer_characteristics"])
@pytest.mark.parametrize("value", [0, 3, 8, 9, 10, 11, 12, 13, 14, 15, 17, 22, 200])
def test_unusual_color_tag_keeps_image(ffmpeg, field, value):
    [image] = draw_panning_scene(1, 1, (SIZE, SIZE))
    write_video("plain.mp4", [image] * 2)
    ffmpeg("-i", "plain.mp4", "-c", "copy", "-bsf:v", f"h264_metadata={field}={value}", "tagged.mp4")
    assert compute_mean_error(open_media("tagged.mp4").sample([0.5], SIZE).frames[0], image) < 8


@pytest.mark.parametrize("codec", ["png", "qtrle", "rawvideo -pix_fmt argb", "prores_ks -pix_fmt yuva444p10le"])
def test_all_zero_alpha_is_ignored(ffmpeg, codec):
    [image] = draw_panning_scene(1, 1, (SIZE, SIZE))
    Image.fromarray(np.dstack([image, np.zeros((SIZE, SIZE), np.uint8)])).save("frame.png")
    ffmpeg("-loop", "1", "-i", "frame.png", "-frames:v", "2", "-c:v", *codec.split(), "alpha.mov")
    assert compute_mean_error(open_media("alpha.mov").sample([0.5], SIZE).frames[0], image) < 4


@pytest.mark.parametrize("bit_count", [10, 12, 16])
def test_16_bit_grey_video_uses_bit_depth_of_data(ffmpeg, bit_count):
    ramp = np.tile(np.linspace(0, 1, SIZE), (SIZE, 1))
    Image.fromarray((ramp * (2**bit_count - 1)).astype(np.uint16)).save("frame.png")
    ffmpeg("-i", "frame.png", "-c:v", "ffv1", "deep.mkv")
    assert compute_mean_error(open_media("deep.mkv").sample([0.5], SIZE).frames[0, ..., 0], ramp * 255) < 2


@pytest.mark.parametrize(("size", "ratio"), [("2x2", "1"), ("8000x2", "1"), ("2x8000", "1"), ("64x64", "1/9000")])
def test_extreme_shape_is_scaled(ffmpeg, size, ratio):
    ffmpeg("-f", "lavfi", "-i", f"color=red:size={size},setsar={ratio}:max=9000", "-t", "0.1", "-c:v", "ffv1", "a.mkv")
    frame = next(open_media("a.mkv").iter_frames())
    assert frame.shape == tuple(map(int, size.split("x")))
    for output_size in (96, 54), (224, 224):
        assert compute_mean_error(frame.to_rgb(*output_size), [255, 0, 0]) < 3


def test_scaler_error_becomes_media_error():
    frame = next(open_media(write_video("clip.mp4", draw_panning_scene(1, 2))).iter_frames())
    with pytest.raises(MediaError, match=r"clip\.mp4: cannot be decoded.*\(.+\)"):
        frame.to_rgb(100_000, 100_000)
