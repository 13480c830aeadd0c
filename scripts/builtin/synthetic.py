"""Synthetic images of what the public data sets lack: screens, simple graphics and blank frames."""

from collections.abc import Iterator
from pathlib import Path

import av
import cv2
import numpy as np

from builtin.graphics import generate_graphics
from builtin.sources import SYNTHETIC, Source
from video2text.captioning.captioner import BLANK_CAPTION

_PATTERNS = "smptebars smptehdbars testsrc testsrc2 pal75bars pal100bars rgbtestsrc yuvtestsrc colorchart colorspectrum"
_SIZES = (160, 120), (224, 224), (320, 240), (640, 360), (1280, 720)


def create_synthetic_sources(directory: Path) -> list[Source]:
    directory.mkdir(parents=True, exist_ok=True)
    blanks = ((BLANK_CAPTION, image) for image in _generate_blanks(np.random.default_rng(0)))
    sources = []
    for index, (caption, image) in enumerate([*blanks, *generate_graphics(np.random.default_rng(0))]):
        path, quality = directory / f"{index}.jpg", 40 + index * 7 % 58
        if not path.exists():
            cv2.imwrite(str(path), image.clip(0, 255).astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, quality])
        sources.append(Source(SYNTHETIC, [caption], path))
    return sources


def _generate_blanks(random: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield test patterns, noise, gradients and flat colors, in BGR."""
    for width, height in _SIZES:
        for pattern in _PATTERNS.split():
            graph = av.filter.Graph()
            source = graph.add(pattern, None if pattern == "colorchart" else f"size={width}x{height}:rate=1")
            graph.link_nodes(source, graph.add("buffersink")).configure()
            yield [graph.pull() for _ in range(random.integers(1, 9))][-1].to_ndarray(format="bgr24")
        for channel_count in (1, 3):
            yield random.uniform(0, 255, (height, width, channel_count))
            yield 255 * random.integers(2, size=(height, width, channel_count))
            for mean, std in (6, 5), (20, 12), (128, 10), (128, 30), (128, 70), (240, 10):
                yield random.normal(mean, std, (height, width, channel_count))
        for _ in range(3):
            top_color, bottom_color = random.uniform(0, 255, (2, 3)) * random.choice([0.15, 1])
            yield np.tile(np.linspace(top_color, bottom_color, height)[:, None], (1, width, 1))
            yield top_color + random.normal(0, 5, (height, width, 3))
