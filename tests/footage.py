"""Generate the videos and images that tests use."""

import itertools
import subprocess
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from video2text.media.reader import open_media
from video2text.runtime.files import SAMPLE_VIDEO

FIXTURES = Path(__file__).with_name("fixtures")
COLORS = {"red": (220, 30, 30), "green": (30, 200, 30), "blue": (40, 60, 240)}


def run_ffmpeg(*arguments):
    """Run the ffmpeg command, and return its standard output."""
    return subprocess.run(["ffmpeg", "-v", "error", "-y", *map(str, arguments)], check=True, capture_output=True).stdout


def write_video(path, frames, rate=10, codec="libx264", times=None, **options):
    """Encode RGB frames. `times`, in seconds, overrides `rate`, for a variable frame rate or a late start."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    time_base = Fraction(1, rate if times is None else 1000)
    with (
        path.open("wb") as file,
        av.open(file, "w", {".mkv": "matroska", ".avi": "avi"}.get(path.suffix, "mp4")) as output,
    ):
        defaults = {"preset": "veryfast"} if codec == "libx264" else {}
        stream = output.add_stream(codec, rate, options=defaults | options, time_base=time_base)
        stream.cctx.height, stream.cctx.width = frames[0].shape[:2]
        stream.cctx.pix_fmt = "yuv420p"
        for index, image in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "rgb24")
            frame.pts, frame.time_base = index if times is None else round(times[index] * 1000), time_base
            output.mux(stream.encode(frame))
        output.mux(stream.encode())
    return path


def draw_moving_shape(color="red", shape="square", height=48, count=16):
    """Return frames of shape (count, 96, 96, 3) in which a shape moves from left to right."""
    frames = np.full((count, 96, 96, 3), 235, np.uint8)
    for frame, x in zip(frames, np.linspace(16, 80, count).astype(int).tolist(), strict=True):
        if shape == "square":
            cv2.rectangle(frame, (x - 12, height - 12), (x + 12, height + 12), COLORS[color], -1)
        else:
            cv2.circle(frame, (x, height), 13, COLORS[color], -1)
    return frames


def write_shape_dataset(directory):
    """Write twelve clips to `videos/`, and their captions to `labels.csv`."""
    lines = ["file,caption"]
    for color, shape, direction in itertools.product(COLORS, ("square", "circle"), ("right", "left")):
        name = f"{color}-{shape}-{direction}.mp4"
        write_video(directory / "videos" / name, draw_moving_shape(color, shape)[:: 1 if direction == "right" else -1])
        lines.append(f"{name},A {color} {shape} moves {direction}.")
    (directory / "labels.csv").write_text("\n".join(lines))


def draw_panning_scene(seed, count, size=(160, 90), speed=1.0):
    """Return frames that pan over a smooth random texture, by `speed` pixels each."""
    generator = np.random.default_rng(seed)
    tint = generator.uniform(0.4, 1, 3)
    texture = cv2.resize(
        generator.uniform(0, 255, (7, 14, 3)) * tint, (size[0] * 3, size[1] * 2), interpolation=cv2.INTER_CUBIC
    )
    texture = texture.clip(0, 255).astype(np.uint8)
    rows = texture[min(20, size[1]) :][: size[1]]
    return np.stack([np.roll(rows, -round(index * speed), axis=1)[:, : size[0]] for index in range(count)])


def read_sample_frames(size=(320, 136)):
    """Return every frame of the packaged sample video."""
    return np.stack([frame.to_rgb(*size) for frame in open_media(SAMPLE_VIDEO).iter_frames()])


def draw_text_page(size=(640, 360)):
    """Return a white image with four lines of black text."""
    page = np.full((size[1], size[0], 3), 255, np.uint8)
    for row, line in enumerate(["Quarterly results", "- Sales rose by a tenth", "- Costs fell", "- Next steps"], 1):
        cv2.putText(page, line, (size[0] // 12, row * size[1] // 5), cv2.FONT_HERSHEY_SIMPLEX, size[0] / 600, 0, 2)
    return page


def draw_text(image, text, x, y, scale=0.6, color=(0, 0, 0)):
    """Return a copy of `image` with text whose baseline starts at the fractions `x` and `y` of its size."""
    height, width = image.shape[:2]
    origin = round(x * width), round(y * height)
    return cv2.putText(image.copy(), text, origin, cv2.FONT_HERSHEY_SIMPLEX, scale * width / 640, color, 1, cv2.LINE_AA)


def compute_mean_error(actual, expected):
    """Return the mean absolute difference between two images, in levels of 255."""
    return np.abs(actual.astype(float) - expected).mean()
