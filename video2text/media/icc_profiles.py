"""Convert images to sRGB from an ICC profile."""

import io
from functools import lru_cache

from PIL import Image, ImageCms


def convert_icc_to_srgb(image: Image.Image, profile: bytes) -> Image.Image | None:
    """Convert an L, RGB or CMYK image to sRGB. Return None if the profile is invalid or is for another mode."""
    transform = _build_icc_transform(profile, image.mode)
    return transform.apply(image) if transform else None


@lru_cache(8)
def _build_icc_transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    try:
        return ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None
