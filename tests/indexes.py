"""Write small libraries, and read an index's contents."""

import os
from pathlib import Path

import numpy as np
from PIL import Image

from footage import draw_moving_shape, draw_text_page, read_sample_frames, write_video
from video2text import Library
from video2text.retrieval.database import FileRecord, Index, NewShot

RELEASED_MTIME_NS = 1_700_000_000 * 10**9


def write_image(path, color="red", shape="square"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(draw_moving_shape(color, shape)[8]).save(path)
    return Path(path)


def write_two_shot_video(path):
    """Write a slide from 0 to 3 s, and a parrot from 3 to 6 s."""
    return write_video(path, [*[draw_text_page((320, 136))] * 30, *read_sample_frames()[:30]])


def write_many_shot_video(path):
    """Write 400 shots of 2 s, alternating between two scenes so that none is merged."""
    first, second = draw_text_page((160, 68)), read_sample_frames((160, 68))[0]
    return write_video(path, ([first] * 4 + [second] * 4) * 200, rate=2)


def set_mtime(path, mtime_ns):
    os.utime(path, ns=(mtime_ns, mtime_ns))


def store_synthetic_file(index, name, thumbnails):
    """Store a file that does not exist, with a shot for each thumbnail."""
    embedding = np.full(768, 768**-0.5)
    shots = [NewShot(n, n + 1, "a dog", 0.5, embedding, embedding, jpeg) for n, jpeg in enumerate(thumbnails)]
    index.store_file(FileRecord(Path("/", name), name, "", ""), "model", shots)


def list_indexed_paths(directory="video_index"):
    """Return every stored path, whether or not it appears in results."""
    index = Index(Path(directory))
    paths = sorted(map(os.path.relpath, index.list_files()))
    index.close()
    return paths


def search_all(directory="video_index"):
    """Return the sorted (relative path, start, caption) of every hit."""
    with Library(directory) as library:
        hits = library.search("anything", top=100)
    return sorted((os.path.relpath(hit.shot.path), hit.shot.start, hit.shot.caption) for hit in hits)


def search_paths(directory="video_index"):
    return sorted({path for path, _, _ in search_all(directory)})
