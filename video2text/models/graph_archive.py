"""The file that holds a model's encoder and decoder as OpenVINO graphs: a ZIP of two IR models without weights."""

import io
import zipfile
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory

import openvino as ov
from openvino.utils import replace_node

from video2text.models.trained_model import Weights, check_weight_shapes
from video2text.runtime.openvino_core import get_core

WEIGHT_PREFIX = "weight/"
"""Starts the name of each graph input that stands for a weight."""

_GRAPH_NAMES = "encoder", "decoder"


def pack_graphs(encoder: ov.Model, decoder: ov.Model) -> bytes:
    content = io.BytesIO()
    with TemporaryDirectory() as directory, zipfile.ZipFile(content, "w") as archive:
        for name, graph in zip(_GRAPH_NAMES, (encoder, decoder), strict=True):
            ov.save_model(graph, Path(directory, f"{name}.xml"), compress_to_fp16=False)
        for path in sorted(Path(directory).iterdir()):
            archive.writestr(zipfile.ZipInfo(path.name), path.read_bytes(), zipfile.ZIP_DEFLATED)
    return content.getvalue()


def unpack_graphs(content: bytes) -> list[ov.Model]:
    """Return the encoder and the decoder. Raises `ValueError` if the archive is damaged."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return [
                get_core().read_model(*(archive.read(name + suffix) for suffix in (".xml", ".bin")))
                for name in _GRAPH_NAMES
            ]
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError) as error:
        raise ValueError(f"its graph archive is unreadable: {error}") from error


def bind_weights(graph: ov.Model, weights: Weights) -> ov.Model:
    """Replace the weight inputs of `graph` with constants, in place. Raises `ValueError` if the weights do not fit."""
    parameters = {
        parameter.friendly_name.removeprefix(WEIGHT_PREFIX): parameter
        for parameter in graph.get_parameters()
        if parameter.friendly_name.startswith(WEIGHT_PREFIX)
    }
    check_weight_shapes({name: tuple(parameter.shape) for name, parameter in parameters.items()}, weights)
    for name, parameter in parameters.items():
        replace_node(parameter, ov.op.Constant(weights[name], shared_memory=True))
        graph.remove_parameter(parameter)
    graph.validate_nodes_and_infer_types()
    return graph
