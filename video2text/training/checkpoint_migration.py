"""Convert a checkpoint of format 1 or 2 to format 3."""

from pathlib import Path
from typing import Any

from video2text.models.configs import ModelConfig
from video2text.models.migrations import map_trainable_names, migrate_settings, migrate_weights
from video2text.models.trained_model import Weights


def migrate_run(run: dict[str, Any], file: Any, directory: Path) -> dict[str, Any]:
    """Return the run's record in format 3. `file` is the open safetensors file in `directory`."""
    frozen_weights = {"memory": file.get_tensor("best/memory")} if run["settings"]["architecture"] == "recall" else {}
    recipe = migrate_settings(run["settings"], frozen_weights)
    # These two were relative to a working directory that was not recorded, most often the model directory's parent.
    paths = {
        name: str(base.absolute() / run[name])
        for name in ("init", "split")
        for base in (directory.parent, Path())
        if run[name] and run[name] != "builtin" and (Path.is_dir if name == "init" else Path.is_file)(base / run[name])
    }
    return run | paths | {"settings": recipe.to_settings(), "split_seed": recipe.training.seed}


def migrate_arrays(arrays: Weights, config: ModelConfig) -> Weights:
    """Name the variables, which were stored by position.

    The order was: trainable weights, frozen weights, random seeds, any loss scale, Adam's iteration count, its learning
    rate unless a schedule gave it, and Adam's two moments of each trainable weight. Seeds and loss scale start afresh.
    """
    best = {name.removeprefix("best/"): array for name, array in arrays.items() if name.startswith("best/")}
    state = [arrays[f"state/{index}"] for index in range(len(arrays) - len(best))]
    names = map_trainable_names(config)
    weights = migrate_weights(best | dict(zip(names, state, strict=False)), config)
    moments, scalars = state[-2 * len(names) :], state[: -2 * len(names)]
    return {
        **{f"weights/{name}": array for name, array in weights.items()},
        **{f"best_weights/{new_name}": best[old_name] for old_name, new_name in names.items()},
        **{f"optimizer/momentum/{name}": array for name, array in zip(names.values(), moments[::2], strict=True)},
        **{f"optimizer/velocity/{name}": array for name, array in zip(names.values(), moments[1::2], strict=True)},
        "optimizer/iteration": next(array for array in reversed(scalars) if array.dtype.kind == "i"),
    }
