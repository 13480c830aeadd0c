"""Reading the frames at given times."""

import numpy as np
import pytest

from ffmpeg_reference import H264
from footage import write_video
from video2text.media.reader import open_media
from video2text.media.seeking import iter_frames_at

OPEN_GOP_OPTIONS = {
    "h264.avi": f"{H264} -g 22 -x264-params open-gop=1:bframes=3:b-adapt=0:scenecut=0",
    "mpeg4.avi": "-c:v mpeg4 -q:v 2 -bf 2 -g 9",
    "mpeg2.avi": "-c:v mpeg2video -q:v 2 -bf 2 -g 21",
    "packed-xvid.avi": "-c:v libxvid -q:v 2 -bf 2 -g 21",
    "raw.hevc": "-c:v libx265 -preset ultrafast -x265-params keyint=10:open-gop=1:log-level=none",
}


@pytest.mark.parametrize("name", ["clip.mp4", "clip.mkv", "clip.avi"])
def test_frames_match_sequential_decoding(name):
    video = write_video(name, [np.full((48, 64, 3), 4 * index, np.uint8) for index in range(60)], g="12", bf="2")
    expected = list(open_media(video).iter_frames())
    times = [0, expected[17].time + 0.01, expected[17].time + 0.05, expected[41].time + 0.05, 99]
    for frame, index in zip(iter_frames_at(open_media(video), times), [0, 17, 17, 41, 59], strict=True):
        np.testing.assert_array_equal(frame.to_rgb(64, 48), expected[index].to_rgb(64, 48))


@pytest.mark.parametrize("name", OPEN_GOP_OPTIONS)
def test_open_gop_without_pts_seeks_to_exact_frame(ffmpeg, name):
    ffmpeg("-f", "lavfi", "-i", "testsrc2=size=96x64:rate=25:duration=2", *OPEN_GOP_OPTIONS[name].split(), name)
    source = open_media(name)
    for expected in list(source.iter_frames()):
        [actual] = iter_frames_at(source, [expected.time + 0.01])
        assert actual.time == expected.time
        np.testing.assert_array_equal(actual.to_rgb(32, 32), expected.to_rgb(32, 32))
