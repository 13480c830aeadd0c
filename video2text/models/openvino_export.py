"""Convert a network's encoder and decoder to OpenVINO graphs. This needs Keras's TensorFlow backend.

As a program, it reads [config, vocabulary size, input shapes] as JSON from standard input, and writes the graph archive
to the path that is its argument.
"""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import openvino as ov

from video2text.models.configs import ModelConfig
from video2text.models.graph_archive import WEIGHT_PREFIX, pack_graphs
from video2text.models.trained_model import InputShapes
from video2text.runtime.keras_backend import import_keras
from video2text.runtime.tensors import Tensor

if TYPE_CHECKING:
    import keras

    from video2text.models.variables import Variables


def export_graph_archive(config: ModelConfig, vocabulary_size: int, input_shapes: InputShapes) -> bytes:
    """Return the archive of the two graphs. The weights are inputs of the graphs, so it suits any trained values."""
    import_keras()
    from video2text.models.keras_models import CaptionNetwork

    network = CaptionNetwork(config, vocabulary_size, input_shapes)
    encoder, decoder = (_convert_model(model, network.variables) for model in network.models[1:])
    return pack_graphs(encoder, decoder)


def _convert_model(model: keras.Model, variables: Variables) -> ov.Model:
    import keras
    import tensorflow as tf
    from openvino.tools.ovc import convert_model

    from video2text.models.fast_layers import create_exportable_function

    run_inference, input_count = create_exportable_function(model), len(model.inputs)
    used_ids = set(map(id, model.weights))
    used_variables = {name: variable for name, variable in variables.items() if id(variable) in used_ids}

    def run_model(*arguments: Tensor) -> list[Tensor]:
        with keras.StatelessScope(list(zip(used_variables.values(), arguments[input_count:], strict=True))):
            return run_inference(*arguments[:input_count])

    tensors = [*model.inputs, *used_variables.values()]
    signature = [tf.TensorSpec(tensor.shape, tensor.dtype, f"input_{index}") for index, tensor in enumerate(tensors)]
    function = tf.function(run_model, autograph=False).get_concrete_function(*signature)
    graph = convert_model(function)
    # The converter also makes an output of every unused operation, and does not promise to keep the order.
    results = [graph.output(tensor.name).get_node() for tensor in function.outputs]
    parameters = [graph.input(spec.name).get_node() for spec in signature]
    names = [*(tensor.name for tensor in model.inputs), *(WEIGHT_PREFIX + name for name in used_variables)]
    for parameter, name in zip(parameters, names, strict=True):
        parameter.set_friendly_name(name)
        parameter.output(0).set_names({name})
    return ov.Model([ov.opset15.result(result.input_value(0)) for result in results], parameters, model.name)


if __name__ == "__main__":
    stored_config, *sizes = json.load(sys.stdin)
    Path(sys.argv[1]).write_bytes(export_graph_archive(ModelConfig(**stored_config), *sizes))
