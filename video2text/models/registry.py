"""The architectures by name. Importing this module does not import Keras."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from video2text.errors import UsageError
from video2text.runtime.keras_backend import import_keras

if TYPE_CHECKING:
    from video2text.models.architectures.base import Architecture

BUILTIN_ARCHITECTURES = {
    "msvd_lstm": "MsvdLstm",
    "show_tell": "ShowTell",
    "merge_bilstm": "MergeBilstm",
    "attend_gru": "AttendGru",
    "transformer": "Transformer",
    "attend_video": "AttendVideo",
    "recall": "Recall",
}
"""The class of each module in `models.architectures`."""

_registered_architectures: dict[str, type[Architecture]] = {}


def register_architecture[Class: type[Architecture]](name: str) -> Callable[[Class], Class]:
    """Return a class decorator that makes an `Architecture` subclass available to training.

    Args:
        name: The value of the `architecture` setting that selects the class. Registering a name again replaces its
            class, as when a notebook cell is run twice.
    """
    if not isinstance(name, str) or name in BUILTIN_ARCHITECTURES:
        raise UsageError(f"name must be a string other than {', '.join(BUILTIN_ARCHITECTURES)}, got {name!r}")

    def register_class(architecture_class: Class) -> Class:
        _registered_architectures[name] = architecture_class
        return architecture_class

    return register_class


def list_architectures() -> list[str]:
    return [*BUILTIN_ARCHITECTURES, *_registered_architectures]


def check_architecture(name: str) -> None:
    if name not in list_architectures():
        raise UsageError(
            f"architecture must be one of {', '.join(list_architectures())}, got {name!r}; "
            "for a custom architecture, run the code that calls video2text.register_architecture first"
        )


def get_architecture_class(name: str) -> type[Architecture]:
    """Return the class of an architecture. This imports Keras."""
    check_architecture(name)
    import_keras()
    return _registered_architectures.get(name) or resolve_name(
        f"video2text.models.architectures.{name}:{BUILTIN_ARCHITECTURES[name]}"
    )
