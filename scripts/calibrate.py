"""Measure the activation ranges for int8, factorize VGG16's early convolutions, and fit SigLIP's token importance.

    python scripts/calibrate.py DATA [NETWORK...]

Writes video2text/backbones/calibration/. Uses only training images, clips and captions, and four synthetic images.
"""

import argparse
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from video2text.annotations.reader import read_labels
from video2text.annotations.splits import select_split
from video2text.backbones import siglip, vgg16, xclip
from video2text.backbones.graph import Network
from video2text.backbones.openvino_runtime import get_calibration_path
from video2text.backbones.pretrained_weights import PretrainedWeights
from video2text.backbones.quantized_graph import NamedArrays, QuantizedGraph, is_sequence
from video2text.backbones.text_encoder import tokenize_for_siglip
from video2text.media.reader import open_media
from video2text.media.sampling import get_uniform_positions
from video2text.runtime.openvino_compilation import compile_model
from video2text.runtime.tensors import Tensor

IMAGE_SIZE, BATCH_SIZE = 224, 8
FACTOR_RANGE_SCALE = 0.6
"""The tensor between two factors is signed, which doubles its quantization step, so it is clipped further."""


@dataclass(frozen=True)
class CalibrationConfig:
    network: Network
    float_layers: tuple[str, ...] = ()
    """Substrings of the names of the layers that stay in floating point."""
    range_scale: float = 1.0
    """A value below 1 clips rare large activations, which leaves a finer step for dark or blurred images."""
    ranks: Mapping[str, int] = field(default_factory=dict)
    """The rank of each convolution to factorize."""
    merges_tokens: bool = False


CONFIGS = {
    config.network.name: config
    for config in (
        # Factorizing the later layers loses more accuracy and saves less time.
        CalibrationConfig(
            vgg16.NETWORK, range_scale=0.65, ranks={"features.2": 32, "features.5": 64, "features.7": 128}
        ),
        # In int8, the first block would cause about half of the patch embeddings' error. The MLP of block 5 writes the
        # outlier tokens, whose activations are 15 times those of the others.
        CalibrationConfig(
            siglip.NETWORK,
            ("head", "patch_embedding", "layers.0.self_attn.out_proj", "layers.0.mlp", "layers.5.mlp.fc2"),
        ),
        CalibrationConfig(siglip.MERGING_NETWORK, ("head", "patch_embedding"), merges_tokens=True),
        CalibrationConfig(siglip.TEXT_NETWORK, ("head",)),
        CalibrationConfig(xclip.NETWORK, ("mit.", "visual_projection", "patch_embedding")),
    )
}


class RangeRecorder(QuantizedGraph):
    """A floating-point graph that records each layer's minimum and maximum input, for each channel of a sequence."""

    def __init__(self, weights: PretrainedWeights, factors: NamedArrays, float_layers: tuple[str, ...]) -> None:
        super().__init__(weights, {}, factors, has_vnni=True)
        self.float_layers = float_layers
        self.extrema: dict[str, list[Tensor]] = {}

    def get_input_range(self, name: str, x: Tensor) -> None:
        from openvino import opset15 as op  # after video2text, which disables OpenVINO's telemetry

        if not any(substring in name for substring in self.float_layers):
            axes = [0, 1] if is_sequence(x) else list(range(len(x.get_output_partial_shape(0))))
            self.extrema[name] = [op.reduce_min(x, axes), op.reduce_max(x, axes)]


def calibrate_network(config: CalibrationConfig, inputs: np.ndarray) -> None:
    network, factors = config.network, {}
    if config.ranks:
        from factorise import factorize_convolutions

        factors = factorize_convolutions(network, config.ranks, inputs)
        np.savez_compressed(get_calibration_path(network, "factors"), **factors)
    if config.merges_tokens:
        from token_importance import fit_importance_weights

        np.savez_compressed(get_calibration_path(network, "importance"), **fit_importance_weights(inputs))
    graph = RangeRecorder(PretrainedWeights(network.weights.fetch()), factors, config.float_layers)
    network.build_graph(graph)
    outputs = [output for pair in graph.extrema.values() for output in pair]
    model = compile_model(graph.create_model(outputs), {"INFERENCE_PRECISION_HINT": "f32"})
    batches = np.array_split(inputs, len(inputs) // BATCH_SIZE)
    values = list(zip(*(model(batch).to_tuple() for batch in batches), strict=True))
    ranges = {}
    for name, minima, maxima in zip(graph.extrema, values[0::2], values[1::2], strict=True):
        scale = config.range_scale * (FACTOR_RANGE_SCALE if name.endswith("/across") else 1)
        input_range = scale * np.stack([np.min(minima, axis=0), np.max(maxima, axis=0)])
        ranges[name] = input_range.reshape(2, -1).astype(np.float16)
    np.savez_compressed(get_calibration_path(network, "ranges"), **ranges)


def draw_synthetic_images() -> list[np.ndarray]:
    """Return a text slide, its negative, and a black and a white image."""
    slide = np.full((IMAGE_SIZE, IMAGE_SIZE, 3), 255, np.uint8)
    for line in range(5):
        cv2.putText(slide, "Results, by year", (10, 40 * line + 30), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (0, 0, 0), 2)
    return [slide, 255 - slide, np.zeros_like(slide), np.full_like(slide, 255)]


def load_images(data_directory: Path) -> np.ndarray:
    photo_names = (data_directory / "flickr8k/Flickr_8k.trainImages.txt").read_text().split()[:28]
    paths = sorted((data_directory / "msrvtt/frames").iterdir())[:64]
    paths += [data_directory / "flickr8k/images" / name for name in photo_names]
    images = [open_media(path).sample([0.5], IMAGE_SIZE).frames[0] for path in paths]
    return np.stack(images + draw_synthetic_images())


def load_clips(data_directory: Path) -> np.ndarray:
    """Sample training clips, and repeat each synthetic image as a still clip."""
    names = select_split(read_labels(data_directory / "msrvtt/videodatainfo.json"), "train")[:28]
    positions = get_uniform_positions(xclip.FRAME_COUNT)
    samples = [open_media(data_directory / f"msrvtt/video/{name}.mp4").sample(positions, IMAGE_SIZE) for name in names]
    stills = [np.stack([image] * xclip.FRAME_COUNT) for image in draw_synthetic_images()]
    return np.stack([sample.frames[sample.indices] for sample in samples] + stills)


def load_token_ids(data_directory: Path) -> np.ndarray:
    """Tokenize captions, and single words as in a short search query."""
    lines = (data_directory / "msrvtt/other_captions.tsv").read_text().splitlines()
    captions = [line.split("\t")[1] for line in lines[::800]]
    return tokenize_for_siglip([*captions, *(caption.split()[-1] for caption in captions[:30])])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the directory of the data sets (docs/benchmarks.md)")
    parser.add_argument("networks", nargs="*", choices=list(CONFIGS), help="default: all")
    args = parser.parse_args()
    for name in args.networks or CONFIGS:
        load_inputs = {siglip.TEXT_NETWORK.name: load_token_ids, xclip.NETWORK.name: load_clips}.get(name, load_images)
        calibrate_network(CONFIGS[name], load_inputs(args.data))


if __name__ == "__main__":
    main()
