"""Write a trained model as standalone Keras, ONNX or OpenVINO files."""

import json
import shutil
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from video2text.errors import UsageError
from video2text.models.registry import check_architecture
from video2text.models.trained_model import TrainedModel
from video2text.runtime.extras import require_extra
from video2text.runtime.files import write_atomically
from video2text.runtime.keras_backend import get_backend_name, import_keras
from video2text.text.vocabulary import BOS, EOS, PAD, UNKNOWN

if TYPE_CHECKING:
    from video2text.models.keras_models import KerasModels


def write_export(model: TrainedModel, directory: Path, format_name: str, overwrite: bool) -> list[Path]:
    """Write the files of one format into `directory`, and return their paths."""
    write_graphs = {"keras": _write_keras, "onnx": _write_onnx, "openvino": _write_openvino}[format_name]
    with TemporaryDirectory() as temporary_directory:
        write_graphs(model, Path(temporary_directory))
        _write_vocabulary(model, Path(temporary_directory, "vocabulary.json"))
        paths = {path: directory / path.name for path in sorted(Path(temporary_directory).iterdir())}
        for source, target in paths.items():
            is_shared_vocabulary = (
                target.suffix == ".json" and target.is_file() and target.read_bytes() == source.read_bytes()
            )
            if target.exists() and not (overwrite or is_shared_vocabulary):
                raise UsageError(f"{target} exists; use --overwrite to replace it, or another --out")
        for source, target in paths.items():
            with write_atomically(target) as temporary_path:
                shutil.copyfile(source, temporary_path)
    return list(paths.values())


def _write_vocabulary(model: TrainedModel, path: Path) -> None:
    content = {
        "tokens": model.vocabulary.tokens,
        "special_token_ids": {"pad": PAD, "bos": BOS, "eos": EOS, "unk": UNKNOWN},
        "max_tokens": model.config.max_tokens,
        "decoding": asdict(model.decoding_config),
        "fingerprint": model.fingerprint,
    }
    path.write_text(json.dumps(content, indent=1, ensure_ascii=False) + "\n", "utf-8")


def build_keras_models(model: TrainedModel) -> KerasModels:
    """Import Keras, and build the models with the trained weights."""
    check_architecture(model.config.architecture)
    import_keras()
    from video2text.models.keras_models import CaptionNetwork

    return CaptionNetwork.from_model(model).models


def _write_keras(model: TrainedModel, directory: Path) -> None:
    for name, keras_model in build_keras_models(model)._asdict().items():
        keras_model.save(directory / f"{name}.keras")


def _write_onnx(model: TrainedModel, directory: Path) -> None:
    require_extra("onnx", "tf2onnx", "--format onnx")
    if get_backend_name() != "tensorflow":
        raise UsageError(f"--format onnx needs KERAS_BACKEND=tensorflow, got {get_backend_name()}")
    models = build_keras_models(model)
    import tensorflow as tf
    import tf2onnx

    from video2text.models.fast_layers import create_exportable_function

    output_names = _name_outputs(model, [tensor.name for tensor in models.decoder.inputs], len(models.decoder.outputs))
    for name, keras_model in ("encoder", models.encoder), ("decoder", models.decoder):
        run_inference, names = create_exportable_function(keras_model), output_names[name]
        function = tf.function(
            lambda *inputs, run=run_inference, names=names: dict(zip(names, run(*inputs), strict=True)), autograph=False
        )
        signature = [tf.TensorSpec(tensor.shape, tensor.dtype, tensor.name) for tensor in keras_model.inputs]
        graph_model, _ = tf2onnx.convert.from_function(function, signature)
        graph_model.graph.output.sort(key=lambda output, names=names: names.index(output.name))
        (directory / f"{name}.onnx").write_bytes(graph_model.SerializeToString())


def _write_openvino(model: TrainedModel, directory: Path) -> None:
    import openvino as ov

    from video2text.models.conversion import load_graphs

    encoder, decoder = load_graphs(model)
    output_names = _name_outputs(model, [node.friendly_name for node in decoder.get_parameters()], len(decoder.outputs))
    for name, graph in ("encoder", encoder), ("decoder", decoder):
        sources = [result.input_value(0) for result in graph.get_results()]
        for index, result in enumerate(graph.get_results()):
            # A compiled model keeps only one name of a tensor that is output twice.
            if sources[index] in sources[:index]:
                result.input(0).replace_source_output(ov.opset15.maximum(sources[index], sources[index]).output(0))
        for port, output_name in zip(graph.outputs, output_names[name], strict=True):
            port.set_names({output_name})
        ov.save_model(graph, directory / f"{name}.xml", compress_to_fp16=False)


def _name_outputs(model: TrainedModel, decoder_inputs: Sequence[str], output_count: int) -> dict[str, list[str]]:
    """Name each encoder output as the decoder input that it feeds, and each next state `next_NAME`."""
    attention = ["attention_weights"] if model.attended_input else []
    state_names = decoder_inputs[1 : output_count - len(attention)]
    return {
        "encoder": list(decoder_inputs[1:]),
        "decoder": ["logits", *(f"next_{name}" for name in state_names), *attention],
    }
