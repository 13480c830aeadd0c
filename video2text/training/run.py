"""One training run, from a feature cache and a caption file to a model directory."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from video2text.errors import ModelError, UsageError, Video2TextError
from video2text.features.stacking import stack_features
from video2text.models.configs import Recipe
from video2text.models.conversion import export_graphs
from video2text.models.registry import BUILTIN_ARCHITECTURES, get_architecture_class
from video2text.models.serialization import (
    get_model_directory,
    load_model,
    save_model,
)
from video2text.models.trained_model import TrainedModel, Weights, compute_weights_checksum
from video2text.runtime.keras_backend import get_backend_name
from video2text.text.vocabulary import SPECIAL_TOKENS
from video2text.training.checkpoint import Checkpoint
from video2text.training.dataset import build_dataset
from video2text.training.history import EpochMetrics, select_best_epoch
from video2text.training.recipes import adapt_recipe, resolve_recipe
from video2text.training.rehearsal import has_caption_memory
from video2text.training.request import TrainingRequest
from video2text.training.resuming import find_previous_run, get_resumed_history
from video2text.training.scoring import compute_mean_cider, fit_platt_scaling, generate_captions
from video2text.training.word_vectors import read_embedding_matrix

if TYPE_CHECKING:
    import keras

    from video2text.decoding.caption_decoder import CaptionDecoder
    from video2text.training.fine_tuning import FineTuningResult

log = logging.getLogger(__name__)

_MAX_SCORED_CLIPS = 1000
_SAMPLE_COUNT = 5


@dataclass(frozen=True)
class TrainingReport:
    """The result of a training run.

    Attributes:
        history: The metrics of every epoch.
        best_epoch: The metrics of the epoch that was saved.
        cider: CIDEr on the validation clips, if there are at least two.
        samples: Some (clip, caption, reference) triples.
        fine_tuning: With `init`, the scores before and after.
    """

    history: list[EpochMetrics]
    best_epoch: EpochMetrics
    cider: float | None
    samples: list[tuple[str, str, str]]
    fine_tuning: FineTuningResult | None


class TrainingRun:
    """The constructor validates the request and builds the data set without importing Keras. `train` does the rest.

    Attributes:
        recipe: The configs, adapted to the size of the data set.
        dataset: The training and validation examples.
        checkpoint: Holds the history so far.
    """

    def __init__(
        self, request: TrainingRequest, directory: Path, *, overwrite: bool = False, resume: bool = False
    ) -> None:
        self._directory = directory
        previous = find_previous_run(directory, overwrite, resume)
        recorded_recipe = None
        if previous and resume:
            if request.preset in (None, previous.run["preset"]):  # the preset's defaults may have changed since
                recorded_recipe = Recipe().override(previous.run["settings"])
            request = request.resume(previous.run, directory)
        elif previous and not previous.is_finished and not overwrite:
            request = replace(request, split_seed=previous.run.get("split_seed"))
        self._request = request
        self._initial_model = initial_model = load_model(get_model_directory(request.init)) if request.init else None
        recipe = resolve_recipe(request, initial_model, recorded_recipe, previous.run["flags"] if previous else {})
        self.dataset = dataset = build_dataset(
            request, recipe, initial_model.vocabulary.tokens if initial_model else SPECIAL_TOKENS
        )
        if initial_model and initial_model.fingerprint != dataset.fingerprint:
            raise ModelError(
                f"{request.init} was trained on {initial_model.fingerprint}, but the cache has {dataset.fingerprint}"
            )
        is_rehearsed = initial_model is not None and has_caption_memory(initial_model)
        self.recipe = recipe if recorded_recipe else adapt_recipe(recipe, dataset, request, is_rehearsed)
        self._initial_weights = self._load_initial_weights()
        record = request.to_record(directory) | {
            "settings": self.recipe.to_settings(),
            "data": dataset.compute_digest(),
            "initial weights": compute_weights_checksum(self._initial_weights),
        }
        self.checkpoint = Checkpoint(directory, record, get_resumed_history(previous, record, overwrite, resume))
        word_count = len(dataset.vocabulary) - len(SPECIAL_TOKENS)
        log.info(
            "%d clips to train on, %d to validate on, %d words",
            len(dataset.training),
            len(dataset.validation),
            word_count,
        )

    def train(self, callbacks: Sequence[keras.callbacks.Callback] = ()) -> TrainingReport:
        """Train, and save the best epoch as the model, with the records of the run."""
        model = self._create_model()
        from video2text.training.fine_tuning import FineTuning
        from video2text.training.trainer import fit_model

        self._directory.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(self._directory / ".lock", blocking=False):
                self._preserve_initial_model()
                # A custom architecture that cannot be exported fails here, before the time of training is spent.
                model = replace(model, graph_archive=export_graphs(model) if find_spec("tensorflow") else None)
                config, examples = self.recipe.training, list(self.dataset.training.values())
                fine_tuning = FineTuning(self._initial_model, config, examples) if self._initial_model else None
                rehearsal_examples = fine_tuning.create_rehearsal_examples() if fine_tuning else []
                validation_examples = list(self.dataset.validation.values())
                decoder = fit_model(
                    model, config, examples, validation_examples, self.checkpoint, callbacks, rehearsal_examples
                )
                comparison = (
                    fine_tuning.compare_models(decoder, validation_examples[:_MAX_SCORED_CLIPS])
                    if fine_tuning
                    else None
                )
                return self._save_results(decoder, comparison)
        except Timeout as error:
            raise Video2TextError(f"{self._directory}: another run is training into this directory") from error

    def _create_model(self) -> TrainedModel:
        config, dataset = self.recipe.model, self.dataset
        architecture_class = get_architecture_class(config.architecture)
        if config.architecture not in BUILTIN_ARCHITECTURES and get_backend_name() != "tensorflow":
            raise UsageError(
                f"a custom architecture needs KERAS_BACKEND=tensorflow to be exported, got {get_backend_name()}"
            )
        names, first_example = architecture_class.input_names, next(iter(dataset.training.values()))
        inputs = stack_features([first_example.clip.read(names)], names, config.frames)
        return TrainedModel(
            config,
            self.recipe.decoding,
            dataset.vocabulary,
            dataset.fingerprint,
            {name: list(array.shape[1:]) for name, array in inputs.items()},
            self._initial_weights,
            architecture_class.attended_input,
            architecture_class.needs_exact_frames,
        )

    def _load_initial_weights(self) -> Weights:
        if self._initial_model:
            return self._initial_model.weights
        if path := self._request.embeddings:
            return {
                "embedding/embeddings": read_embedding_matrix(path, self.dataset.vocabulary, self.recipe.training.seed)
            }
        return {}

    def _preserve_initial_model(self) -> None:
        """When fine-tuning in place, copy the initial model, which `--resume` needs after the run has replaced it."""
        if self._initial_model and get_model_directory(self._request.init or "").resolve() == self._directory.resolve():
            save_model(self._initial_model, self._directory / "initial")
            self.checkpoint.run["init"] = os.path.join(os.curdir, "initial")

    def _save_results(self, decoder: CaptionDecoder, fine_tuning: FineTuningResult | None) -> TrainingReport:
        from video2text.training.records import save_records

        dataset, checkpoint = self.dataset, self.checkpoint
        scored = dict(
            list(dataset.validation.items())[:_MAX_SCORED_CLIPS] or list(dataset.training.items())[:_SAMPLE_COUNT]
        )
        examples = list(scored.values())
        hypotheses = generate_captions(decoder, examples)
        best_epoch = select_best_epoch(checkpoint.history, self.recipe.training.select)
        calibration = fit_platt_scaling(hypotheses, examples) or (fine_tuning.calibration if fine_tuning else None)
        config = decoder.model.config
        if self._initial_model and "dropout" not in self._request.settings:  # this run's adaptation is not inherited
            config = replace(config, dropout=self._initial_model.config.dropout)
        save_model(replace(decoder.model, config=config, calibration=calibration), self._directory)
        save_records(self._directory, dataset, checkpoint.history, best_epoch)
        checkpoint.is_finished = True
        checkpoint.save(checkpoint.load_state())
        samples = [(name, item.text, scored[name].references[0]) for name, item in zip(scored, hypotheses, strict=True)]
        cider = compute_mean_cider(hypotheses, examples) if len(dataset.validation) > 1 else None
        return TrainingReport(checkpoint.history, best_epoch, cider, samples[:_SAMPLE_COUNT], fine_tuning)
