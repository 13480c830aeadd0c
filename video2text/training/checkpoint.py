"""The state of a training run after an epoch, in one file."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors import numpy as safetensors

from video2text.errors import ModelError
from video2text.models.configs import Recipe
from video2text.models.serialization import CHECKPOINT, FORMAT
from video2text.models.trained_model import Weights
from video2text.runtime.files import write_atomically
from video2text.training.checkpoint_migration import migrate_arrays, migrate_run
from video2text.training.history import EpochMetrics


class TrainingState(NamedTuple):
    weights: Weights
    optimizer: Weights
    """The names are those of `optimizers.collect_optimizer_variables`."""
    best_weights: Weights
    """The best epoch's values of the weights that can change."""


@dataclass
class Checkpoint:
    directory: Path
    run: dict[str, Any]
    """What identifies the run, as JSON values. `settings` holds the whole recipe."""
    history: list[EpochMetrics] = field(default_factory=list)
    is_finished: bool = False
    """Whether the run's model and records have been saved."""

    @property
    def path(self) -> Path:
        return self.directory / CHECKPOINT

    @classmethod
    def find(cls, directory: Path) -> Checkpoint | None:
        """Read the metadata of the checkpoint in `directory`, if there is one."""
        if not (path := directory / CHECKPOINT).exists():
            return None
        with _open_checkpoint(path) as (file, metadata):
            run = (
                metadata["request"]
                if metadata["format"] == FORMAT
                else migrate_run(metadata["request"], file, directory)
            )
            Recipe().override(run["settings"])
            return cls(directory, run, [EpochMetrics(**epoch) for epoch in metadata["history"]], metadata["finished"])

    def load_state(self) -> TrainingState:
        with _open_checkpoint(self.path) as (file, metadata):
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dictionary)
            if metadata["format"] < FORMAT:
                arrays = migrate_arrays(arrays, Recipe().override(self.run["settings"]).model)
        return TrainingState(*(_select_group(arrays, group) for group in TrainingState._fields))

    def save(self, state: TrainingState) -> None:
        arrays = {
            f"{group}/{name}": np.asarray(array, order="C")
            for group, weights in state._asdict().items()
            for name, array in weights.items()
        }
        history = list(map(asdict, self.history))
        metadata = {"format": FORMAT, "request": self.run, "history": history, "finished": self.is_finished}
        with write_atomically(self.path) as temporary_path:
            try:
                safetensors.save_file(arrays, temporary_path, {"run": json.dumps(metadata)})
            except SafetensorError as error:
                raise OSError(f"{self.path}: cannot be written ({error})") from error


def _select_group(arrays: Weights, group: str) -> Weights:
    return {name.partition("/")[2]: array for name, array in arrays.items() if name.startswith(f"{group}/")}


@contextmanager
def _open_checkpoint(path: Path) -> Iterator[tuple[Any, dict[str, Any]]]:
    try:
        with safe_open(path, "np") as file:
            metadata = json.loads(file.metadata()["run"])
            if metadata["format"] > FORMAT:
                raise ModelError(f"{path}: written by a newer video2text; upgrade to resume it")
            yield file, metadata
    except (SafetensorError, KeyError, ValueError, TypeError) as error:
        raise ModelError(f"{path}: damaged ({error}); start again with --overwrite") from error
