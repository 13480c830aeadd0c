"""Feature extraction in the Python API."""

import os
from pathlib import Path

from video2text.backbones import get_backbone
from video2text.errors import MediaError
from video2text.features.cache_builder import CacheBuilder
from video2text.media.discovery import PathArguments
from video2text.runtime.devices import use_device


def cache_features(
    paths: PathArguments,
    backbone: str = "vgg16",
    cache: str | os.PathLike[str] = "feature_cache",
    *,
    device: str | None = None,
) -> list[MediaError]:
    """Cache the features of videos and images for training, as the `extract` command does.

    Args:
        paths: Files and directories, or one of them.
        backbone: A built-in or registered backbone, or a pair such as `"siglip+xclip"`.
        cache: The cache directory. Files that it already holds are skipped.
        device: As for `load`.

    Returns:
        The error of each file that could not be read. The other files are cached.

    Raises:
        UsageError: `backbone` or `device` is unknown.
    """
    with use_device(device):
        builder = CacheBuilder(paths, get_backbone(backbone), Path(cache))
        return [*builder.discovery.failures, *(outcome.error for outcome in builder.run() if outcome.error)]
