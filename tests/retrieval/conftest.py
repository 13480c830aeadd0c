import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from footage import FIXTURES
from indexes import RELEASED_MTIME_NS, set_mtime
from video2text.retrieval import file_analysis


@pytest.fixture
def computed_names(monkeypatch):
    """The names of the files whose shots this process computes."""
    names, compute_shots = [], file_analysis.compute_shots

    def record_and_compute(captioner, file):
        names.append(file.path.name)
        return compute_shots(captioner, file)

    monkeypatch.setattr(file_analysis, "compute_shots", record_and_compute)
    return names


@pytest.fixture
def released_library():
    """`video_index/` of format 1, and its `media/`.

    The release indexed `bird.jpg`, `blue.mp4`, `red.bmp` and the two shots of `film.mp4`. Its server stored six
    corrections, one of them of an upload and one of a file that was then removed.
    """
    shutil.copytree(FIXTURES / "released-library/index", "video_index")
    media = Path(shutil.copytree(FIXTURES / "released-library/media", "media")).resolve()
    for path in media.iterdir():
        set_mtime(path, RELEASED_MTIME_NS)
    with closing(sqlite3.connect("video_index/index.sqlite")) as database, database:
        database.create_function("rebase", 1, lambda path: path.replace(b"/tmp/released-library/media", bytes(media)))
        database.execute("UPDATE files SET path = rebase(path), device = ?", (str(media.stat().st_dev),))
        database.execute("UPDATE corrections SET path = rebase(path)")
