"""Get a model's OpenVINO graphs: from its directory, from the user's cache directory, or by exporting them."""

import hashlib
import json
import logging
import os
import subprocess
import sys
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

import openvino as ov

from video2text.errors import ModelError
from video2text.models.graph_archive import bind_weights, unpack_graphs
from video2text.models.registry import BUILTIN_ARCHITECTURES
from video2text.models.serialization import FORMAT
from video2text.models.trained_model import TrainedModel
from video2text.runtime.files import get_cache_directory, write_atomically

log = logging.getLogger(__name__)


def load_graphs(model: TrainedModel) -> list[ov.Model]:
    """Return the encoder and the decoder with the model's weights.

    A model without a readable graph archive, such as one of format 1 or 2, is converted once into the cache directory.

    Raises:
        ValueError: The weights do not fit the graphs, or a custom architecture's archive is unreadable.
    """
    return [bind_weights(graph, model.weights) for graph in _read_graphs(model)]


def export_graphs(model: TrainedModel) -> bytes:
    """Return a new graph archive. Unless this process already runs Keras on TensorFlow, a subprocess exports it."""
    if "keras" in sys.modules and sys.modules["keras"].backend.backend() == "tensorflow":
        from video2text.models.openvino_export import export_graph_archive

        return export_graph_archive(model.config, len(model.vocabulary), model.input_shapes)
    environment = os.environ | {"KERAS_BACKEND": "tensorflow", "CUDA_VISIBLE_DEVICES": ""}
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, sys.path))
    with TemporaryDirectory() as directory:
        path = Path(directory, "graphs.zip")
        command = [sys.executable, "-P", "-m", "video2text.models.openvino_export", str(path)]
        result = subprocess.run(command, input=_describe_network(model), env=environment, capture_output=True)
        if result.returncode:
            cause = result.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise ModelError(f"cannot convert architecture {model.config.architecture} for the CPU ({cause})")
        return path.read_bytes()


def _read_graphs(model: TrainedModel) -> list[ov.Model]:
    if model.config.architecture not in BUILTIN_ARCHITECTURES:
        return unpack_graphs(model.graph_archive or b"")
    with suppress(ValueError):
        return unpack_graphs(model.graph_archive or b"")
    path = (
        get_cache_directory() / "graphs" / f"{hashlib.sha256(_describe_network(model)).hexdigest()[:16]}-{FORMAT}.zip"
    )
    with suppress(OSError, ValueError):
        return unpack_graphs(path.read_bytes())
    log.info("Converting the model for the CPU (once)")
    content = export_graphs(model)
    with suppress(OSError), write_atomically(path) as temporary_path:  # an unwritable cache only costs time
        temporary_path.write_bytes(content)
    return unpack_graphs(content)


def _describe_network(model: TrainedModel) -> bytes:
    return json.dumps([asdict(model.config), len(model.vocabulary), model.input_shapes]).encode()
