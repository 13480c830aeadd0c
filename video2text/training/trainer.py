"""Train a network through `Model.fit`, and optionally continue with self-critical training."""

import logging
import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import takewhile
from statistics import fmean

import keras
import numpy as np

from video2text.decoding.caption_decoder import CaptionDecoder
from video2text.errors import UsageError
from video2text.models.configs import TrainingConfig
from video2text.models.keras_models import CaptionNetwork
from video2text.models.precision import choose_precision
from video2text.models.trained_model import TrainedModel, Weights, interpolate_weights
from video2text.models.variables import assign_variables, initialize_variables, read_variables
from video2text.runtime import devices
from video2text.training.batch_dataset import BatchDataset
from video2text.training.batch_planning import BatchPlanner, BatchStream
from video2text.training.batching import BatchReader, Example, TrainingBatch
from video2text.training.callbacks import (
    AllocatorReset,
    DatasetErrorCheck,
    DropoutSeeding,
    EarlyStopping,
    EpochHistory,
    RunCheckpoint,
    ValidationCider,
)
from video2text.training.checkpoint import Checkpoint
from video2text.training.distribution import distribute_batch, distribute_training
from video2text.training.history import count_self_critical_epochs, has_stopped_improving, select_best_epoch
from video2text.training.initialization import initialize_network
from video2text.training.optimizers import collect_optimizer_variables, create_optimizer
from video2text.training.scoring import compute_mean_cider, generate_captions
from video2text.training.self_critical import SelfCriticalSampler
from video2text.training.step_engine import KerasStepEngine
from video2text.training.training_model import CaptionTrainingModel

type Callbacks = Sequence[keras.callbacks.Callback]

log = logging.getLogger(__name__)

_NEW_TOKEN_LOGIT = -30.0
# Of host memory. A step on a GPU, or of a small model, is faster than reading its clips from HDF5.
_CPU_FEATURE_CACHE_BYTES, _GPU_FEATURE_CACHE_BYTES = 2**27, 3 * 2**30


def fit_model(
    model: TrainedModel,
    config: TrainingConfig,
    training_examples: Sequence[Example],
    validation_examples: Sequence[Example],
    checkpoint: Checkpoint,
    callbacks: Callbacks = (),
    rehearsal_examples: Sequence[Example] = (),
) -> CaptionDecoder:
    """Train a model, or resume from the checkpoint if it has a history. The checkpoint is saved after each epoch.

    Args:
        model: The config, the vocabulary and the initial weights. Weights that it lacks are initialized afresh.
        config: The optimizer, the batches and the stopping rule.
        training_examples: The clips to train on.
        validation_examples: The clips that select the best epoch. There may be none.
        checkpoint: Receives the history.
        callbacks: Further Keras callbacks, which run after the run's own.
        rehearsal_examples: Further examples, of which each epoch samples some (`TrainingConfig.rehearsal`). On these,
            the model is trained to match the token distributions of its initial weights.

    Returns:
        A decoder of the best epoch. Its `model` attribute has that epoch's weights.
    """
    with _seed_initializers(config.seed), _hide_retracing_warnings(), distribute_training() as replica_count:
        trainer = _Trainer(model, config, training_examples, validation_examples, checkpoint, replica_count)
        trainer.fit_cross_entropy(callbacks, rehearsal_examples)
        trainer.fit_self_critical(callbacks)
        return trainer.restore_best_epoch(config.interpolation)


@contextmanager
def _seed_initializers(seed: int) -> Iterator[None]:
    """Seed Python's generator, from which Keras draws its default seeds, and restore the host program's state."""
    state = random.getstate()
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(state)


@contextmanager
def _hide_retracing_warnings() -> Iterator[None]:
    """TensorFlow counts the first traces of all Keras models together, and reports them as retracing of one."""

    def is_relevant(record: logging.LogRecord) -> bool:
        return "retracing" not in str(record.msg)

    logging.getLogger("tensorflow").addFilter(is_relevant)
    try:
        yield
    finally:
        logging.getLogger("tensorflow").removeFilter(is_relevant)


class _Trainer:
    def __init__(
        self,
        model: TrainedModel,
        config: TrainingConfig,
        training_examples: Sequence[Example],
        validation_examples: Sequence[Example],
        checkpoint: Checkpoint,
        replica_count: int,
    ) -> None:
        self._model, self._config, self._checkpoint = model, config, checkpoint
        self._training_examples, self._validation_examples = training_examples, validation_examples
        self._precision = choose_precision(config.precision)
        self._network = CaptionNetwork(model.config, len(model.vocabulary), model.input_shapes, self._precision)
        self._engine = KerasStepEngine(self._network)
        self._decoder = CaptionDecoder(model, self._engine)
        cache_bytes = _GPU_FEATURE_CACHE_BYTES if devices.list_gpus() else _CPU_FEATURE_CACHE_BYTES
        self._reader = BatchReader(list(model.input_shapes), model.config.frames, replica_count, cache_bytes)
        if not checkpoint.history:
            initialize_network(self._network, training_examples, model.weights)

    def fit_cross_entropy(self, callbacks: Callbacks, rehearsal_examples: Sequence[Example]) -> None:
        config, history = self._config, self._checkpoint.history
        if (
            count_self_critical_epochs(history)
            or len(history) >= config.epochs
            or has_stopped_improving(history, config.select, config.patience)
        ):
            return
        rate_callbacks = keras.callbacks.ReduceLROnPlateau, keras.callbacks.LearningRateScheduler
        if config.schedule != "constant" and any(isinstance(callback, rate_callbacks) for callback in callbacks):
            raise UsageError(
                f"schedule must be 'constant' if a callback sets the learning rate, got {config.schedule!r}"
            )
        planner = BatchPlanner(
            self._training_examples, config, self._model.config.frames, self._reader.replica_count, rehearsal_examples
        )
        stream = BatchStream(planner)
        first_step = len(history) * stream.steps_per_epoch
        dataset = BatchDataset(
            lambda index: self._reader.read_batch(stream.get_plan(first_step + index), planner.shape)
        )
        validation_dataset, datasets = None, [dataset]
        if plans := planner.plan_evaluation([example for example in self._validation_examples if example.captions]):
            validation_dataset = BatchDataset(
                lambda index: self._reader.read_batch(plans[index], planner.shape), len(plans)
            )
            datasets.append(validation_dataset)

        keras_model = self._compile_model(
            config,
            config.epochs * stream.steps_per_epoch,
            [dataset.example_batch for dataset in datasets],
            self._create_teacher() if rehearsal_examples else None,
        )
        best_weights = self._restore_state(keras_model) if history else {}
        keras_model.fit(
            dataset,
            initial_epoch=len(history),
            epochs=config.epochs,
            steps_per_epoch=stream.steps_per_epoch,
            validation_data=validation_dataset,
            shuffle=False,
            verbose=0,
            callbacks=[
                AllocatorReset(),
                *(DatasetErrorCheck(dataset) for dataset in datasets),
                *self._create_callbacks(keras_model, best_weights, measure_cider=config.select == "cider"),
                EarlyStopping(history, config),
                *callbacks,
            ],
        )
        if any(getattr(callback, "restore_best_weights", False) for callback in callbacks):
            state = self._checkpoint.load_state()
            self._checkpoint.save(state._replace(best_weights=read_variables(self._network.variables)))

    def fit_self_critical(self, callbacks: Callbacks) -> None:
        """Train batch by batch: `fit` would prefetch batches, and so sample them from outdated weights."""
        config, history = self._config, self._checkpoint.history
        completed_count = count_self_critical_epochs(history)
        epochs = range(len(history), len(history) + config.self_critical_epochs - completed_count)
        if not epochs:
            return
        self.restore_best_epoch()
        sampler = SelfCriticalSampler(self._decoder, self._training_examples, config, self._reader)
        stage_config = replace(config, learning_rate=config.self_critical_learning_rate, schedule="constant")
        keras_model = self._compile_model(stage_config, 0, [next(sampler.iter_batches(0))[0]])
        if completed_count:
            best_weights = self._restore_state(keras_model)
            keras_model.optimizer.learning_rate = stage_config.learning_rate
        else:
            best_weights, start = self._checkpoint.load_state().best_weights, select_best_epoch(history, config.select)
            if len(self._validation_examples) > 1:
                history[start.number - 1] = replace(start, validation_cider=self._compute_validation_cider())
                log.info(
                    "Validation CIDEr before self-critical training: %.1f", history[start.number - 1].validation_cider
                )
        callback_list = keras.callbacks.CallbackList(
            [*self._create_callbacks(keras_model, best_weights, measure_cider=True), *callbacks],
            model=keras_model,
            epochs=epochs.stop,
            steps=sampler.steps_per_epoch,
        )
        keras_model.stop_training = False
        callback_list.on_train_begin()
        for epoch in takewhile(lambda _: not keras_model.stop_training, epochs):
            keras_model.reset_metrics()
            callback_list.on_epoch_begin(epoch)
            rewards = []
            for step, (batch, reward) in enumerate(sampler.iter_batches(epoch)):
                callback_list.on_train_batch_begin(step)
                logs = keras_model.train_on_batch(*distribute_batch(batch), return_dict=True)
                callback_list.on_train_batch_end(step, logs)
                rewards.append(reward)
            callback_list.on_epoch_end(epoch, logs | {"reward": fmean(rewards)})
        callback_list.on_train_end()

    def restore_best_epoch(self, interpolation: float = 1.0) -> CaptionDecoder:
        state = self._checkpoint.load_state()
        weights = interpolate_weights(self._model.weights, state.weights | state.best_weights, interpolation)
        assign_variables(self._network.variables, weights)
        model = replace(self._model, weights=read_variables(self._network.variables))
        return CaptionDecoder(model, self._engine if devices.should_use_keras() or not model.graph_archive else None)

    def _compute_validation_cider(self) -> float:
        examples = self._validation_examples
        return compute_mean_cider(generate_captions(self._decoder, examples, beam_size=1), examples)

    def _create_teacher(self) -> CaptionNetwork:
        """Build a copy of the initial model that never predicts a token that was added to its vocabulary."""
        model = self._model
        teacher = CaptionNetwork(model.config, len(model.vocabulary), model.input_shapes, self._precision)
        initialize_variables(
            teacher.variables, {"output_projection/bias": np.full(len(model.vocabulary), _NEW_TOKEN_LOGIT)}
        )
        initialize_variables(teacher.variables, model.weights)
        return teacher

    def _compile_model(
        self,
        config: TrainingConfig,
        total_steps: int,
        batches: Sequence[TrainingBatch],
        teacher: CaptionNetwork | None = None,
    ) -> CaptionTrainingModel:
        keras_model = CaptionTrainingModel(self._network, [batch[0] for batch in batches], self._precision, teacher)
        keras_model.compile_for_training(create_optimizer(config, total_steps, self._precision))
        return keras_model

    def _restore_state(self, keras_model: keras.Model) -> Weights:
        """Load the checkpoint's weights and optimizer state, and return its best weights."""
        state = self._checkpoint.load_state()
        assign_variables(self._network.variables, state.weights)
        initialize_variables(
            collect_optimizer_variables(keras_model.optimizer, self._network.variables), state.optimizer
        )
        return state.best_weights

    def _create_callbacks(self, keras_model: keras.Model, best_weights: Weights, measure_cider: bool) -> Callbacks:
        variables, examples = self._network.variables, self._validation_examples
        optimizer_variables = collect_optimizer_variables(keras_model.optimizer, variables)
        return [
            DropoutSeeding(self._config.seed),
            *([ValidationCider(self._compute_validation_cider)] if measure_cider and len(examples) > 1 else []),
            EpochHistory(self._checkpoint.history),
            RunCheckpoint(self._checkpoint, self._config.select, variables, optimizer_variables, best_weights),
        ]
