"""The formats, limits and metadata of video containers."""

import socket
from pathlib import Path

import numpy as np
import pytest

from ffmpeg_reference import H264, SIZE, TEST_PATTERN
from footage import draw_panning_scene, write_video
from video2text import MediaError
from video2text.media.reader import open_media
from video2text.media.sampling import get_uniform_positions


def test_playlist_opens_no_other_file_or_url(tmp_path):
    write_video(tmp_path / "private.mp4", draw_panning_scene(1, 3))
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        for target in ("private.mp4", f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"):
            hls = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{target}\n#EXT-X-ENDLIST\n"
            for name, text in ("a.m3u8", hls), ("a.mp4", hls), ("b.mp4", f"ffconcat version 1.0\nfile {target}\n"):
                (tmp_path / name).write_text(text)
                with pytest.raises(MediaError, match="not a video"):
                    open_media(name)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_24_hour_video_is_within_limit(tmp_path):
    source = open_media(
        write_video(tmp_path / "day.mkv", draw_panning_scene(1, 25, speed=5), times=np.arange(25) * 3600.0)
    )
    assert len(source.sample(get_uniform_positions(3), SIZE).frames) == 3


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi", "flv", "ts"])
def test_non_utf8_tags_are_accepted(ffmpeg, suffix):
    tags = "-metadata", "title=caf\udce9", "-metadata", "service_name=\udcff\udcfe", "-metadata:s:v", "title=\udce9"
    ffmpeg(*TEST_PATTERN, "-t", "0.5", *H264.split(), *tags, f"tagged.{suffix}")
    assert len(list(open_media(f"tagged.{suffix}").iter_frames())) == 5


def test_stream_that_appears_midway_is_ignored(ffmpeg):
    ffmpeg(*TEST_PATTERN, "-t", "8", "-vf", "loop=3:30,scale=64:36", *H264.split(), "first.ts")
    ffmpeg(*TEST_PATTERN, "-f", "lavfi", "-i", "sine=duration=3", "-s", "64x36", *H264.split(), "second.ts")
    Path("joined.ts").write_bytes(Path("first.ts").read_bytes() + Path("second.ts").read_bytes())
    assert len(list(open_media("joined.ts").iter_frames())) == 110
