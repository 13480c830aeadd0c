"""The trainer, on random features."""

from dataclasses import replace
from pathlib import Path

import keras
import numpy as np
import pytest

from processes import run_python
from tiny_models import CAPTIONS, VOCABULARY, RandomClip, create_random_model, create_untrained_model, stack_inputs
from video2text.errors import StoreError
from video2text.models.configs import TrainingConfig
from video2text.models.registry import BUILTIN_ARCHITECTURES
from video2text.training.batch_planning import BatchPlanner
from video2text.training.batching import BatchReader, Example
from video2text.training.checkpoint import Checkpoint
from video2text.training.history import EpochMetrics, select_best_epoch
from video2text.training.optimizers import FusedAdam
from video2text.training.trainer import fit_model
from video2text.training.training_model import CaptionTrainingModel

CONFIG = TrainingConfig(batch_size=3, epochs=2, select="last", learning_rate=0.02, precision="float32")
EXAMPLES = [Example(RandomClip(seed), [ids], [VOCABULARY.decode(ids)]) for seed, ids in enumerate(CAPTIONS)]


def train(checkpoint, examples=EXAMPLES, callbacks=(), **settings):
    model = create_untrained_model("msvd_lstm", dropout=0.2)
    return fit_model(model, replace(CONFIG, **settings), examples, [], checkpoint, callbacks).model.weights


@pytest.mark.parametrize("architecture", BUILTIN_ARCHITECTURES)
def test_packed_loss_matches_training_model(architecture):
    network, model = create_random_model(architecture)
    examples = [Example(RandomClip(0), CAPTIONS[:2]), Example(RandomClip(1), CAPTIONS[2:])]
    planner, expected = BatchPlanner(examples, TrainingConfig(batch_size=4), 5), []
    [plan] = planner.plan_evaluation(examples)
    batch, _, weights = BatchReader(list(model.input_shapes), 5).read_batch(plan, planner.shape)
    for clip_index, example in enumerate(examples):
        inputs = [array[clip_index : clip_index + 1] for array in stack_inputs(model, 2)]
        for caption in example.captions:
            logprobs = np.array(keras.ops.log_softmax(network.models.training([*inputs, np.int32([caption[:-1]])])))
            expected += list(-logprobs[0, np.arange(len(caption) - 1), caption[1:]])
    losses = np.array(CaptionTrainingModel(network, [batch], "float32")(batch))[..., 0][weights > 0]
    assert losses == pytest.approx(expected, abs=1e-4)


def test_fused_adam_matches_keras_adam():
    gradients, results = np.random.default_rng(0).normal(size=(6, 3, 4)).astype(np.float32), []
    for optimizer_class in FusedAdam, keras.optimizers.Adam:
        optimizer = optimizer_class(keras.optimizers.schedules.CosineDecay(0.1, 6), beta_2=0.99, weight_decay=0.05)
        weights = keras.Variable(np.ones((3, 4), np.float32))
        for gradient in gradients:
            optimizer.apply([keras.ops.convert_to_tensor(gradient)], [weights])
        results.append(np.concatenate([np.ravel(variable.numpy()) for variable in (weights, *optimizer.variables)]))
    assert results[0] == pytest.approx(results[1], abs=1e-5)


@pytest.mark.parametrize("precisions", [("float32", "mixed_float16"), ("mixed_float16", "float32")])
def test_checkpoint_resumes_across_precisions(precisions):
    checkpoint = Checkpoint(Path("run"), {})
    for epochs, precision in zip((3, 5), precisions, strict=True):
        train(checkpoint, epochs=epochs, precision=precision)
    assert len(checkpoint.history) == 5
    assert checkpoint.history[-1].loss < checkpoint.history[0].loss
    assert checkpoint.load_state().optimizer["iteration"] > 2


def test_read_error_propagates_and_stops_checkpointing(monkeypatch):
    monkeypatch.setattr("video2text.training.trainer._CPU_FEATURE_CACHE_BYTES", 0)

    class FailingClip(RandomClip):
        read_count = 0

        def read(self, *arguments):
            self.read_count += 1
            if self.read_count > 12:
                raise StoreError("clip.h5: damaged")
            return super().read(*arguments)

    checkpoint = Checkpoint(Path("run"), {})
    with pytest.raises(StoreError, match=r"clip\.h5: damaged"):
        train(checkpoint, [Example(FailingClip(0), CAPTIONS)], epochs=50)
    assert len(checkpoint.history) < 12


def test_self_critical_stage_raises_reward_and_resumes_exactly():
    settings = {"self_critical_learning_rate": 0.03, "batch_size": 15, "epochs": 3}
    uninterrupted, resumed = Checkpoint(Path("uninterrupted"), {}), Checkpoint(Path("resumed"), {})
    expected = train(uninterrupted, self_critical_epochs=40, **settings)
    rewards = [epoch.reward for epoch in uninterrupted.history[3:]]
    assert np.mean(rewards[-5:]) > 1.5 * np.mean(rewards[:5])
    train(resumed, self_critical_epochs=30, **settings)
    actual = train(resumed, self_critical_epochs=40, **settings)
    assert all(np.allclose(actual[name], expected[name], atol=1e-5) for name in expected)


def test_select_best_epoch_follows_metric():
    history = [EpochMetrics(index + 1, 0, 0, 0, 2 + index, 0, cider) for index, cider in enumerate((30.0, 40.0, 35.0))]
    assert [select_best_epoch(history, select).number for select in ("loss", "cider", "last")] == [1, 2, 3]


def test_self_critical_epoch_must_beat_its_starting_epoch():
    history = [EpochMetrics(1, 0, 0, 0, 2.0, 0, 40.0), EpochMetrics(2, 0, 0, 0, validation_cider=39.0, reward=1.0)]
    assert select_best_epoch(history, "loss").number == 1
    assert select_best_epoch([*history, replace(history[1], number=3, validation_cider=41.0)], "loss").number == 3


def test_standard_callbacks_save_ordinary_model_and_restore_weights():
    callbacks = [
        keras.callbacks.ModelCheckpoint("epoch-{epoch}.keras"),
        keras.callbacks.EarlyStopping("loss", min_delta=99, patience=2, restore_best_weights=True),
    ]
    weights = train(Checkpoint(Path("run"), {}), callbacks=callbacks, epochs=9)
    first, last = (keras.saving.load_model(f"epoch-{number}.keras").get_layer("output_projection") for number in (1, 3))
    assert np.array_equal(weights["output_projection/bias"], first.bias.numpy())
    assert not np.array_equal(weights["output_projection/bias"], last.bias.numpy())


@pytest.mark.slow
def test_loss_scaling_skips_step_if_second_replica_overflows():
    script = """
import keras, tensorflow as tf
[cpu] = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
from video2text.models.configs import TrainingConfig
from video2text.training.optimizers import create_optimizer
strategy = tf.distribute.MirroredStrategy(["cpu:0", "cpu:1"])
with strategy.scope():
    weight, optimizer = keras.Variable([1.0]), create_optimizer(TrainingConfig(learning_rate=0.5), 1, "mixed_float16")
    optimizer.build([weight])
apply = tf.function(lambda values: strategy.run(lambda value: optimizer.apply([value], [weight]), [values]))
for values in [2.0**15, float("inf")], [2.0**15, 2.0**15]:
    get_gradient = lambda replica: tf.constant([values[replica.replica_id_in_sync_group]])
    apply(strategy.experimental_distribute_values_from_function(get_gradient))
    print(round(float(weight.numpy()[0]), 2))
"""
    assert run_python(script).split() == ["1.0", "0.5"]
