"""The Python API of training."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from video2text.runtime.devices import use_device
from video2text.training.request import TrainingRequest
from video2text.training.run import TrainingReport, TrainingRun

if TYPE_CHECKING:
    import keras

type PathLike = str | os.PathLike[str]


def train_model(
    out: PathLike = "model",
    *,
    cache: PathLike | None = None,
    captions: PathLike | None = None,
    preset: str | None = None,
    split: PathLike | None = None,
    validation_split: PathLike | None = None,
    init: PathLike | None = None,
    embeddings: PathLike | None = None,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    overwrite: bool = False,
    resume: bool = False,
    device: str | None = None,
    **settings: Any,
) -> TrainingReport:
    """Train a captioner on cached features, as the `train` command does, and save it.

    Args:
        out: The model directory to write.
        cache: The feature cache; by default `feature_cache`.
        captions: The caption file; by default the one in or beside the extracted directory.
        preset: The name of the recipe; by default `msvd-lstm`, or the modern presets' values for a custom architecture.
        split: The name of the split to train on, or a file that lists clips.
        validation_split: Likewise, the clips to validate on; by default a fraction of the training split.
        init: A model directory or `"builtin"`, to fine-tune.
        embeddings: A GloVe or word2vec text file that initializes the token embeddings.
        callbacks: Keras callbacks. An epoch's logs hold `loss`, `accuracy`, `val_loss` and `val_accuracy`.
        overwrite: Whether to replace a model in `out`.
        resume: Whether to continue from the checkpoint in `out`.
        device: `"auto"`, `"cpu"` or `"gpu"`.
        **settings: Overrides of the preset, such as `architecture="mine"`, `backbone="siglip"` or `epochs=5`.

    Returns:
        The history, the best epoch, the validation CIDEr and some sample captions.

    Raises:
        Video2TextError: A setting, the cache or the caption file is wrong, or training diverged.
    """
    request = TrainingRequest(
        cache=Path(cache) if cache else None,
        captions=Path(captions) if captions else None,
        split=os.fspath(split) if split else None,
        validation_split=os.fspath(validation_split) if validation_split else None,
        preset=preset,
        init=os.fspath(init) if init else None,
        embeddings=Path(embeddings) if embeddings else None,
        settings=settings,
    )
    with use_device(device):
        return TrainingRun(request, Path(out), overwrite=overwrite, resume=resume).train(callbacks)
