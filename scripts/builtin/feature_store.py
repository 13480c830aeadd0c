"""The embeddings of the built-in model's images, stored one file each so that an interrupted build resumes.

The product's feature cache would also compute an augmented view of each image, which doubles the longest step of the
build.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tqdm import tqdm

from video2text.backbones import BACKBONES
from video2text.features.extraction import extract_features
from video2text.media.reader import open_media
from video2text.runtime.files import write_atomically

VIDEO_POSITIONS = 0.25, 0.75

_SIGLIP = BACKBONES["siglip"]


@dataclass(frozen=True)
class FeatureStore:
    """Holds SigLIP's embedding of each image, and of each video's frames at `VIDEO_POSITIONS`."""

    directory: Path

    def extract_missing(self, files: Sequence[Path]) -> None:
        missing_files = [file for file in files if not self.get_path(file).exists()]
        with ThreadPoolExecutor(2) as pool:  # one thread decodes while the other runs inference
            list(tqdm(pool.map(self._extract_file, missing_files), "files", len(missing_files), mininterval=30))

    def read_features(self, file: Path) -> np.ndarray:
        """Return the embeddings, of shape (frame_count, 768)."""
        with np.load(self.get_path(file)) as arrays:
            return arrays["features"].astype(np.float32)

    def get_path(self, file: Path) -> Path:
        return self.directory / file.parent.name / f"{file.name}.npz"

    def _extract_file(self, file: Path) -> None:
        source = open_media(file)
        sample = source.sample(VIDEO_POSITIONS[: 1 if source.is_still else None], _SIGLIP.image_size)
        with write_atomically(self.get_path(file)) as temporary_path, temporary_path.open("wb") as output:
            np.savez(output, features=extract_features(_SIGLIP, sample)["features"].astype(np.float16))
