"""Decoding only some of a video's packets."""

import numpy as np
import pytest

from ffmpeg_reference import SIZE, TEST_PATTERN, decode_with_ffmpeg
from footage import compute_mean_error, draw_panning_scene, write_video
from video2text.media.container import Container
from video2text.media.packet_selection import PacketTable
from video2text.media.reader import open_media


def test_mark_dependencies_starts_at_keyframe(tmp_path):
    path = write_video(tmp_path / "a.mp4", draw_panning_scene(1, 30), g="10", bf="0", sc_threshold="0")
    with Container(path) as container:
        table = PacketTable.scan(container)
    assert np.flatnonzero(table.mark_dependencies([2, 21])).tolist() == [0, 1, 2, 20, 21]


def test_mark_probes_respects_budget_and_includes_outlier():
    pts, entropy_bytes = np.arange(1_000_000), np.full(1_000_000, 20)
    entropy_bytes[777_777] = 5000
    mask = PacketTable(pts, pts[::250], pts, len(pts), entropy_bytes).mark_probes(2000)
    assert mask[777_750:777_778].all()
    assert mask.sum() <= 2000


def test_skipped_packets_pass_on_palette(ffmpeg):
    filters = "split[a][b];[a]palettegen=reserve_transparent=0[p];[b][p]paletteuse"
    ffmpeg(*TEST_PATTERN, "-vf", filters, "-c:v", "rawvideo", "palette.avi")
    frame = next(open_media("palette.avi").iter_frames(not_before=lambda: 1.95))
    assert frame.time == pytest.approx(2)
    assert compute_mean_error(frame.to_rgb(SIZE, SIZE), decode_with_ffmpeg("palette.avi")[0][20]) < 4
