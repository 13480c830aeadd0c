from pathlib import Path

import av
import numpy as np
import pytest

from footage import write_video
from indexes import write_image
from video2text import Library, MediaError
from video2text.retrieval.database import Shot
from video2text.retrieval.hit_export import export_hit
from video2text.retrieval.hits import Hit, Match


def create_hit(path, start, end, content_id="abc"):
    shot = Shot(1, content_id, start, end, "", 1.0, file_id=1, path=Path(path))
    return Hit(shot, 1.0, Match("image", "", start, end), is_weak=False)


@pytest.mark.parametrize("suffix", [".mp4", ".ts"])
def test_export_hit_cuts_exact_frames_and_audio(ffmpeg, suffix):
    write_video("frames.mp4", [np.full((48, 800, 3), 4 * index, np.uint8) for index in range(60)], rate=10)
    tone = "aevalsrc='between(t,3,4)*sin(2000*t)':d=6"
    ffmpeg("-i", "frames.mp4", "-f", "lavfi", "-i", tone, "-c:v", "libx264", "-c:a", "aac", f"film{suffix}")
    path = export_hit(create_hit(f"film{suffix}", 3, 5), Path("cuts"))
    with av.open(path) as cut:
        frames = [frame.to_ndarray(format="rgb24") for frame in cut.decode(video=0)]
        duration = cut.duration / av.time_base
    with av.open(path) as cut:
        samples = np.concatenate([frame.to_ndarray()[0] for frame in cut.decode(audio=0)])
    assert (path, frames[0].shape) == (Path("cuts/film_abc_3000-5000.mp4"), (48, 800, 3))
    assert ([frames[0].mean(), frames[-1].mean()], duration) == (
        pytest.approx([120, 196], abs=6),
        pytest.approx(2, abs=0.1),
    )
    assert samples[4800:43200].std() > 0.3 > 0.01 > samples[52800:].std()


def test_export_hit_copies_images_under_distinct_names():
    images = write_image("a/photo.png"), write_image("b/photo.png", "blue")
    paths = [export_hit(create_hit(image, 0, 0, image.parent.name), Path("cuts")) for image in images]
    assert [path.read_bytes() for path in paths] == [image.read_bytes() for image in images]


def test_export_hit_rejects_modified_or_missing_file():
    with Library(create=True) as library:
        with pytest.raises(MediaError, match="modified since it was indexed"):
            library.export_hit(create_hit(write_image("a.png"), 0, 0), "cuts")
        with pytest.raises(MediaError, match=r"missing\.mp4"):
            library.export_hit(create_hit("missing.mp4", 0, 1), "cuts")
