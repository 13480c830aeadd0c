"""Decode image files with Pillow or, where Pillow cannot, with tifffile or OpenCV.

Pillow's pixel limit, its tolerance of truncation and its registry of formats are process-wide and belong to the host
program, so nothing here changes them. OpenCV decodes the files that exceed that limit or have metadata that Pillow
rejects. tifffile decodes deep and floating-point TIFF, unless the compression is one that only the other two have.
"""

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps

from video2text import limits
from video2text.errors import MediaError
from video2text.media import color
from video2text.media.icc_profiles import convert_icc_to_srgb
from video2text.media.image_header import Cicp, is_planar_tiff, read_image_size, read_isobmff_cicp, read_png_cicp
from video2text.media.levels import flatten_alpha, scale_to_uint8
from video2text.media.source import check_pixel_count, is_blank

_PLUGIN_CLASSES = {
    "AVIF": ("PIL.AvifImagePlugin", "AvifImageFile"),
    "BMP": ("PIL.BmpImagePlugin", "BmpImageFile"),
    "GIF": ("PIL.GifImagePlugin", "GifImageFile"),
    "HEIF": ("pillow_heif", "HeifImageFile"),
    "JPEG": ("PIL.JpegImagePlugin", "JpegImageFile"),
    "PNG": ("PIL.PngImagePlugin", "PngImageFile"),
    "TIFF": ("PIL.TiffImagePlugin", "TiffImageFile"),
    "WEBP": ("PIL.WebPImagePlugin", "WebPImageFile"),
}
_EXIF_TRANSPOSITIONS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_JPEG_END_MARKER = b"\xff\xd9"
_JPEG_SCAN_HEADER_MARKERS = b"\xff\xc4", b"\xff\xda"  # Huffman table, start of scan
_DRAFT_OVERSAMPLING = 2  # a JPEG is decoded at no less than this multiple of the output size
_MAX_14_BIT_HIGH_BYTE = 63
_MAX_CHANNEL_COUNT = 4
_BLANK_CHECK_SIDE = 224


@dataclass(frozen=True)
class DecodedImage:
    """An upright image with 8 bits per channel, and its color space.

    Attributes:
        pixels: In mode L, RGB or CMYK.
        alpha: In mode L, if the image is not opaque.
        cicp: Takes precedence over `icc_profile`.
        is_partial: Whether some of the image data was missing or damaged.
    """

    pixels: Image.Image
    alpha: Image.Image | None = None
    icc_profile: bytes | None = None
    cicp: Cicp | None = None
    is_partial: bool = False

    def to_rgb(self, width: int, height: int) -> np.ndarray:
        """Return the image in sRGB, stretched to shape (height, width, 3), uint8."""
        if self.alpha is None:
            return self._convert_to_srgb(resize_image(self.pixels, width, height))
        if self.alpha.getbbox() is None:  # resizing premultiplies, so an all-zero alpha would erase the colors
            pixels, alpha = (resize_image(image, width, height) for image in (self.pixels, self.alpha))
        else:
            resized = resize_image(
                Image.merge(f"{self.pixels.mode}A", (*self.pixels.split(), self.alpha)), width, height
            )
            pixels, alpha = resized.convert(self.pixels.mode), resized.getchannel("A")
        return flatten_alpha(np.dstack([self._convert_to_srgb(pixels), np.asarray(alpha)]))

    def _convert_to_srgb(self, image: Image.Image) -> np.ndarray:
        rgb = np.asarray(image.convert("RGB"))
        if self.cicp:
            return color.convert_cicp_to_srgb(rgb, *self.cicp)
        if self.icc_profile and (converted := convert_icc_to_srgb(image, self.icc_profile)):
            srgb = np.asarray(converted)
            return rgb if is_blank(srgb) else srgb  # a corrupt profile can map every color to one
        return rgb


@contextmanager
def open_image(path: Path, image_format: str, data: bytes | None = None) -> Iterator[ImageFile.ImageFile]:
    """Open the file, or `data` in its place, with the format's Pillow plugin, and check the project's pixel limit."""
    module_name, class_name = _PLUGIN_CLASSES[image_format]
    with (
        path.open("rb") if data is None else io.BytesIO(data) as file,
        getattr(import_module(module_name), class_name)(file) as image,
    ):
        check_pixel_count(path, *image.size)
        yield image


def read_cicp(path: Path, image: ImageFile.ImageFile) -> Cicp | None:
    """Return the code points that define the color space of an open file, unless its ICC profile does."""
    if image.format == "PNG":
        return read_png_cicp(path)
    cicp = None
    if nclx := image.info.get("nclx_profile"):
        cicp = nclx["color_primaries"], nclx["transfer_characteristics"]
    elif image.format == "AVIF" or (image.format == "HEIF" and image.info.get("bit_depth", 8) > 8):
        cicp = read_isobmff_cicp(path)
    return cicp if cicp and (cicp[1] in color.HDR_TRANSFERS or not image.info.get("icc_profile")) else None


def convert_image(image: Image.Image, cicp: Cicp | None) -> DecodedImage:
    """Load the current frame of a Pillow image, in any mode. The result shares no memory with an animation."""
    image.load()
    icc_profile, transposition = image.info.get("icc_profile"), _get_transposition(image)
    if image.mode == "F" or image.mode.startswith("I"):
        image = _create_image(np.asarray(image))
    if transposition is not None:
        image = image.transpose(transposition)
    mode = "CMYK" if image.mode == "CMYK" else "L" if image.mode in ("1", "L", "LA") else "RGB"
    alpha = None
    if image.has_transparency_data:
        image = image if image.mode in ("LA", "RGBA") else image.convert("RGBA")
        alpha = image.getchannel("A")
    return DecodedImage(image.convert(mode), alpha, icc_profile if isinstance(icc_profile, bytes) else None, cicp)


def decode_still(path: Path, image_format: str, output_size: int | None) -> DecodedImage:
    """Decode a still image, or as much of it as is intact.

    With `output_size`, a large JPEG is decoded at the lowest resolution that suffices for that width and height.
    """
    if size := read_image_size(path, image_format):
        check_pixel_count(path, *size)
    if image_format == "TIFF" and (decoded := _decode_with_tifffile(path)):
        return decoded
    if size and _exceeds_pillow_limit(image_format, size):
        if decoded := _decode_with_opencv(path, image_format, size, output_size):
            return decoded
        raise MediaError(f"{path}: cannot be decoded; the {size[0]}×{size[1]} image is damaged or unsupported")
    try:
        return _decode_with_pillow(path, image_format, output_size)
    except MediaError:
        raise
    except Exception:
        with suppress(Exception):
            if image_format == "AVIF":  # libavif refuses invalid EXIF data, but ignores an item of unknown type
                return _decode_with_pillow(path, image_format, None, path.read_bytes().replace(b"Exif", b"skip", 1))
            return _decode_partially(path, image_format, output_size)
        # Without a size, the pixel limit would be unchecked.
        if size and (decoded := _decode_with_opencv(path, image_format, size, output_size)):
            return decoded
        raise


def _exceeds_pillow_limit(image_format: str, size: tuple[int, int]) -> bool:
    """Return whether the format's plugin would warn of, or refuse, an image of this size."""
    limit = Image.MAX_IMAGE_PIXELS
    return image_format in ("JPEG", "TIFF") and limit is not None and size[0] * size[1] > limit


def _decode_with_pillow(
    path: Path, image_format: str, output_size: int | None, data: bytes | None = None
) -> DecodedImage:
    with open_image(path, image_format, data) as image:
        _request_draft(image, output_size)
        drops_low_bytes = image.mode in ("RGB", "RGBA") and any(";16" in str(tile.args) for tile in image.tile)
        decoded = convert_image(image, read_cicp(path, image))
    # Pillow keeps the high byte of 16-bit color, which has little contrast if the data spans 14 bits or fewer.
    if drops_low_bytes and not decoded.cicp and np.ptp(decoded.pixels.getextrema()) <= _MAX_14_BIT_HIGH_BYTE:
        return _decode_with_opencv(path, image_format, None, None) or decoded
    return decoded


def _decode_partially(path: Path, image_format: str, output_size: int | None) -> DecodedImage:
    """Keep the rows that Pillow decodes before it fails. Raise ValueError if they are blank."""
    data = _terminate_jpeg(path.read_bytes()) if image_format == "JPEG" else None
    with open_image(path, image_format, data) as image:
        _request_draft(image, output_size)
        image.load_prepare()  # Pillow discards, on failure, only an image buffer that it allocated in `load`
        try:
            image.load()
        except OSError, SyntaxError, ValueError:
            image.tile = []
        decoded = convert_image(image, read_cicp(path, image))
    if is_blank(decoded.to_rgb(_BLANK_CHECK_SIDE, _BLANK_CHECK_SIDE)):
        raise ValueError("no image data was decoded")
    return replace(decoded, is_partial=True)


def _decode_with_opencv(
    path: Path, image_format: str, size: tuple[int, int] | None, output_size: int | None
) -> DecodedImage | None:
    """Return None if OpenCV cannot decode the file."""
    import cv2

    flags = cv2.IMREAD_UNCHANGED
    if image_format == "JPEG" and size and output_size:
        reductions = {8: cv2.IMREAD_REDUCED_COLOR_8, 4: cv2.IMREAD_REDUCED_COLOR_4, 2: cv2.IMREAD_REDUCED_COLOR_2}
        max_factor = min(size) // (_DRAFT_OVERSAMPLING * output_size)
        flags = next((flag for factor, flag in reductions.items() if factor <= max_factor), cv2.IMREAD_COLOR)
        flags |= cv2.IMREAD_IGNORE_ORIENTATION
    data = path.read_bytes()
    # An embedded thumbnail has an end marker too, so the search starts at the frame header, which holds the size.
    is_truncated = bool(
        image_format == "JPEG"
        and size
        and data.find(_JPEG_END_MARKER, data.find(struct.pack(">BHH", 8, size[1], size[0]))) < 0
    )
    if is_truncated:
        data = _terminate_jpeg(data)
    try:
        samples, metadata_types, metadata = cv2.imdecodeWithMetadata(np.frombuffer(data, np.uint8), flags)
    except cv2.error:
        return None
    if samples is None:
        return None
    if image_format == "TIFF" and samples.ndim == 3 and samples.dtype != np.uint8 and is_planar_tiff(path):
        return None  # OpenCV would read the planes as interleaved samples
    if samples.ndim == 3 and samples.shape[2] >= 3:  # OpenCV's order is BGR or BGRA
        samples[..., [0, 2]] = samples[..., [2, 0]]
    image = _create_image(samples)
    keys = {cv2.IMAGE_METADATA_EXIF: "exif", cv2.IMAGE_METADATA_ICCP: "icc_profile"}
    image.info = {
        keys[kind]: value.tobytes() for kind, value in zip(metadata_types, metadata, strict=True) if kind in keys
    }
    cicp = read_png_cicp(path) if image_format == "PNG" else None
    return replace(convert_image(image, cicp), is_partial=is_truncated)


def _decode_with_tifffile(path: Path) -> DecodedImage | None:
    """Decode a grey or RGB TIFF whose samples are not unsigned bytes. Return None for any other, or on failure."""
    import tifffile

    photometrics = tifffile.PHOTOMETRIC
    with suppress(Exception), tifffile.TiffFile(path) as file:
        page = file.pages.first
        if (
            page.dtype in (np.uint8, np.bool_)
            or page.photometric not in (photometrics.MINISBLACK, photometrics.MINISWHITE, photometrics.RGB)
            or page.size > _MAX_CHANNEL_COUNT * limits.MAX_PIXELS
        ):
            return None
        samples = page.asarray()
        samples = np.moveaxis(samples, page.axes.index("S"), -1) if "S" in page.axes else samples[..., None]
        has_alpha = any(kind != tifffile.EXTRASAMPLE.UNSPECIFIED for kind in page.extrasamples[:1])
        image = _create_image(samples[..., : (3 if page.photometric == photometrics.RGB else 1) + has_alpha])
        if page.photometric == photometrics.MINISWHITE:
            image = ImageOps.invert(image)
        image.info["icc_profile"] = page.iccprofile
        image.getexif()[ExifTags.Base.Orientation] = page.tags.valueof("Orientation", 1)
        return convert_image(image, None)
    return None


def _create_image(samples: np.ndarray) -> Image.Image:
    """Convert grey or RGB samples of any type, with an optional last alpha channel, to 8 bits per channel."""
    channels = np.atleast_3d(samples)
    if channels.dtype != np.uint8:
        has_alpha = channels.shape[2] in (2, 4)
        planes = [channels[..., :-1], channels[..., -1:]] if has_alpha else [channels]
        channels = np.dstack([scale_to_uint8(plane) for plane in planes])
    return Image.fromarray(channels[..., 0] if channels.shape[2] == 1 else channels)


def _terminate_jpeg(data: bytes) -> bytes:
    """Drop an incomplete last marker segment and append the end marker, so that libjpeg fills in the missing data."""
    offset = max(data.rfind(marker) for marker in _JPEG_SCAN_HEADER_MARKERS)
    segment_end = offset + 2 + max(2, int.from_bytes(data[offset + 2 : offset + 4]))
    return (data[:offset] if segment_end > len(data) else data) + _JPEG_END_MARKER


def _request_draft(image: ImageFile.ImageFile, output_size: int | None) -> None:
    if output_size and image.format == "JPEG":
        image.draft("RGB", (_DRAFT_OVERSAMPLING * output_size,) * 2)


def _get_transposition(image: Image.Image) -> Image.Transpose | None:
    """Return the transposition for the EXIF orientation. Unreadable EXIF data counts as upright."""
    with suppress(Exception):
        return _EXIF_TRANSPOSITIONS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    return None


def resize_image(image: Image.Image, width: int, height: int) -> Image.Image:
    """Stretch an image with the bicubic filter that feature fingerprints specify."""
    return image.resize((width, height), Image.Resampling.BICUBIC, reducing_gap=3)
