"""Name an architecture's layers and variables by their attribute paths, and copy arrays in and out by those names."""

from collections.abc import Iterator, Mapping

import keras
import numpy as np

from video2text.models.architectures.base import LayerGroup
from video2text.models.trained_model import Weights, check_weight_shapes

type Variables = dict[str, keras.Variable]


def name_layers(architecture: LayerGroup) -> None:
    """Give each layer its attribute path as the name that `summary` prints."""
    for path, layer in _find_layers(architecture):
        layer.name = path.replace("/", "_")


def collect_variables(owner: LayerGroup | keras.Layer) -> Variables:
    """Return the weights under `owner` by path, such as `decoder_lstm/cell/kernel`. A shared weight appears once."""
    variables = {
        f"{path}/{name}": variable
        for path, layer in _find_layers(owner)
        for name, variable in collect_variables(layer).items()
    }
    if isinstance(owner, keras.Layer):
        nested_ids = set(map(id, variables.values()))
        for index, variable in enumerate(weight for weight in owner.weights if id(weight) not in nested_ids):
            is_ambiguous = variable.name in variables or variable.name.startswith("variable")  # Keras numbers these
            variables[str(index) if is_ambiguous else variable.name] = variable
    first_names = {id(variable): name for name, variable in reversed(variables.items())}
    return {name: variable for name, variable in variables.items() if first_names[id(variable)] == name}


def read_variables(variables: Variables) -> Weights:
    return {name: np.array(variable.numpy(), order="C") for name, variable in variables.items()}


def assign_variables(variables: Variables, weights: Weights) -> None:
    """Assign every variable. Raises `ValueError` unless `weights` has these names and shapes."""
    check_weight_shapes({name: tuple(variable.shape) for name, variable in variables.items()}, weights)
    for name, variable in variables.items():
        variable.assign(weights[name])


def initialize_variables(variables: Variables, weights: Weights) -> None:
    """Assign the variables that `weights` names. One that has grown with the vocabulary keeps its remaining values."""
    for name in weights.keys() & variables.keys():
        value = np.array(variables[name].numpy())
        value[tuple(map(slice, weights[name].shape))] = weights[name]
        variables[name].assign(value)


def _find_layers(owner: object) -> Iterator[tuple[str, keras.Layer]]:
    """Yield the outermost layers in the public attributes of `owner`, and in lists and dictionaries there."""
    if isinstance(owner, Mapping):
        children = list(owner.items())
    elif isinstance(owner, list | tuple):
        children = list(enumerate(owner))
    else:
        children = [(name, value) for name, value in vars(owner).items() if not name.startswith("_")]
    for name, child in children:
        if isinstance(child, keras.Layer):
            yield str(name), child
        elif isinstance(child, LayerGroup | Mapping | list | tuple):
            yield from ((f"{name}/{path}", layer) for path, layer in _find_layers(child))
