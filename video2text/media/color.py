"""Convert images to sRGB, from CICP code points (ITU-T H.273), with HDR tone mapping."""

import numpy as np

_PQ_TRANSFER, _HLG_TRANSFER, _LINEAR_TRANSFER = 16, 18, 8
HDR_TRANSFERS = frozenset({_PQ_TRANSFER, _HLG_TRANSFER})

_REFERENCE_WHITE_NITS = 203.0  # ITU-R BT.2408
_KNEE = 0.6  # the fraction of reference white up to which tone mapping is linear
_BT1886_GAMMA = 2.4
_BT2020_LUMINANCE = np.array([0.2627, 0.6780, 0.0593], np.float32)
_BT709_PRIMARIES, _BT2020_PRIMARIES, _DISPLAY_P3_PRIMARIES = 1, 9, 12
_TO_BT709 = {  # matrices for linear light
    _BT709_PRIMARIES: np.eye(3, dtype=np.float32),
    _BT2020_PRIMARIES: np.array(  # ITU-R BT.2087
        [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
    ),
    _DISPLAY_P3_PRIMARIES: np.array(
        [[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]], np.float32
    ),
}


def convert_cicp_to_srgb(image: np.ndarray, primaries: int, transfer: int) -> np.ndarray:
    """Convert full-range RGB to sRGB. PQ and HLG (ITU-R BT.2100) are tone-mapped.

    Args:
        image: Shape (height, width, 3), uint8 or uint16.
        primaries: The color primaries. Unknown ones are read as BT.2020 in HDR, and otherwise as BT.709.
        transfer: The transfer characteristics. Any but PQ, HLG and linear is read as sRGB.

    Returns:
        Shape (height, width, 3), uint8.
    """
    signal = image.astype(np.float32) / np.iinfo(image.dtype).max
    if transfer in HDR_TRANSFERS:
        nits = _decode_pq(signal) if transfer == _PQ_TRANSFER else _decode_hlg(signal)
        matrix = _TO_BT709.get(primaries, _TO_BT709[_BT2020_PRIMARIES])
        signal = _compress_highlights(np.maximum(nits / _REFERENCE_WHITE_NITS @ matrix.T, 0)) ** (1 / _BT1886_GAMMA)
    else:
        light = signal if transfer == _LINEAR_TRANSFER else _decode_srgb(signal)
        signal = _encode_srgb((light @ _TO_BT709.get(primaries, _TO_BT709[_BT709_PRIMARIES]).T).clip(0, 1))
    return np.rint(255 * signal).astype(np.uint8)


def _decode_pq(signal: np.ndarray) -> np.ndarray:
    """Apply the PQ EOTF, giving nits."""
    power = signal ** (1 / 78.84375)
    return 10_000 * (np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)) ** (1 / 0.1593017578125)


def _decode_hlg(signal: np.ndarray) -> np.ndarray:
    """Apply the HLG EOTF of a 1,000-nit display, giving nits."""
    scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    return 1000 * scene * (scene @ _BT2020_LUMINANCE)[..., None] ** 0.2


def _decode_srgb(signal: np.ndarray) -> np.ndarray:
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def _encode_srgb(light: np.ndarray) -> np.ndarray:
    return np.where(light <= 0.0031308, light * 12.92, 1.055 * light ** (1 / 2.4) - 0.055)


def _compress_highlights(light: np.ndarray) -> np.ndarray:
    """Roll linear light above the knee off into [0, 1). All channels are scaled alike, which preserves hue."""
    peak = np.maximum(light.max(axis=-1, keepdims=True), _KNEE)
    excess = peak - _KNEE
    return light * ((_KNEE + (1 - _KNEE) * excess / (excess + 1 - _KNEE)) / peak)
