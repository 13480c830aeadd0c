"""A data set that needs no download: twelve short clips of a colored ball, with captions and a test split."""

import itertools
import tempfile
from pathlib import Path

import cv2
import numpy as np

BGR_COLORS = {"red": (40, 40, 220), "green": (40, 180, 40), "blue": (230, 80, 40)}
DIRECTIONS = {"left": (-1, 0), "right": (1, 0), "up": (0, -1), "down": (0, 1)}
TEST_CLIPS = {("red", "down"), ("green", "right"), ("blue", "up")}


def create_dataset() -> Path:
    """Return a new temporary directory that holds `videos/` and `captions.csv`."""
    directory, rows = Path(tempfile.mkdtemp(prefix="video2text-")), ["file,split,caption"]
    (directory / "videos").mkdir()
    for color, direction in itertools.product(BGR_COLORS, DIRECTIONS):
        name, split = f"{color}-{direction}.avi", "test" if (color, direction) in TEST_CLIPS else "train"
        video = cv2.VideoWriter(str(directory / "videos" / name), cv2.VideoWriter.fourcc(*"MJPG"), 2, (128, 128))
        for offset in range(-42, 43, 28):
            center = (64 + offset * np.array(DIRECTIONS[direction])).tolist()
            video.write(cv2.circle(np.full((128, 128, 3), 240, np.uint8), center, 16, BGR_COLORS[color], -1))
        video.release()
        for caption in f"A {color} ball moves {direction}.", f"A small {color} ball is rolling {direction}.":
            rows.append(f"{name},{split},{caption}")
    (directory / "captions.csv").write_text("\n".join(rows))
    return directory


def read_filmstrip(path: Path) -> np.ndarray:
    """Return a clip's frames side by side, as one RGB image."""
    video, frames = cv2.VideoCapture(str(path)), []
    while (frame := video.read()[1]) is not None:
        frames.append(frame[..., ::-1])
    return np.hstack(frames)
