"""Compile a pretrained network for this CPU, in int8 if it is calibrated."""

import platform
from functools import partial
from pathlib import Path

import numpy as np
import openvino as ov

from video2text.backbones.graph import Network
from video2text.backbones.pretrained_weights import PretrainedWeights
from video2text.runtime.openvino_compilation import load_compiled_model
from video2text.runtime.openvino_core import get_core
from video2text.runtime.openvino_inference import InferenceFunction, create_inference_function

CALIBRATION_DIRECTORY = Path(__file__).with_name("calibration")
_BUILDER_MODULES = (
    "graph",
    "openvino_graph",
    "openvino_runtime",
    "pretrained_weights",
    "quantization",
    "quantized_graph",
    "token_merging",
    "transformer",
    "winograd",
)


def create_inference_functions(network: Network, stream_count: int) -> list[InferenceFunction]:
    """Return `stream_count` functions that can run `network` concurrently, each on its share of the cores."""
    config = {"NUM_STREAMS": str(stream_count)}
    if network.precision:
        config["INFERENCE_PRECISION_HINT"] = network.precision
    if (
        network.is_transformer
        and _is_x86()
        and "BF16" not in get_core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    ):
        # Fused subgraphs are compiled again at every load. That doubles its time, and gains nothing with AVX2.
        config["SNIPPETS_MODE"] = "DISABLE"  # in the CPU plugin's internal_properties.hpp
    dependencies = [network.weights.sha256.encode(), *(path.read_bytes() for path in list_source_files(network))]
    compiled_model = load_compiled_model(network.name, dependencies, partial(build_openvino_model, network), config)
    return [create_inference_function(compiled_model) for _ in range(stream_count)]


def list_source_files(network: Network) -> list[Path]:
    """List the code and calibration files that determine the result of `build_openvino_model`."""
    return [
        Path(network.build_graph.__code__.co_filename),
        *(Path(__file__).with_name(f"{module}.py") for module in _BUILDER_MODULES),
        *sorted(CALIBRATION_DIRECTORY.glob(get_calibration_path(network, "*").name)),
    ]


def build_openvino_model(network: Network) -> ov.Model:
    """Build `network` with its pretrained weights, which are downloaded if necessary."""
    from video2text.backbones.openvino_graph import OpenVinoGraph
    from video2text.backbones.quantization import detect_vnni
    from video2text.backbones.quantized_graph import QuantizedGraph

    weights = PretrainedWeights(network.weights.fetch())
    # OpenVINO's int8 kernels are its fastest on x86 only. On Arm it selects float16.
    if network.is_quantized and _is_x86():
        has_vnni = detect_vnni()
        graph: OpenVinoGraph = QuantizedGraph(weights, *_load_calibration(network, has_vnni), has_vnni)
    else:
        graph = OpenVinoGraph(weights)
    return graph.create_model(network.build_graph(graph))


def get_calibration_path(network: Network, kind: str) -> Path:
    """Return the path of the network's "ranges", "factors" or "importance", which `scripts/calibrate.py` writes."""
    return CALIBRATION_DIRECTORY / f"{network.calibration_name or network.name}.{kind}.npz"


def _is_x86() -> bool:
    return platform.machine().lower() in ("x86_64", "amd64")


def _load_calibration(network: Network, has_vnni: bool) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Return the `ranges` and `factors` of `QuantizedGraph`."""
    ranges, factors_path = (
        dict(np.load(get_calibration_path(network, "ranges"))),
        get_calibration_path(network, "factors"),
    )
    factors = dict(np.load(factors_path)) if factors_path.exists() else {}
    for name in () if has_vnni else network.vnni_only_factors:
        ranges[name] = ranges[f"{name}/down"]
        del factors[f"{name}/down"], factors[f"{name}/across"]
    return ranges, factors
