"""The model that `fit` trains: teacher forcing over a packed batch (see `training.batching`)."""

from collections.abc import Sequence

import keras
from keras import ops

from video2text.features.stacking import Batch
from video2text.models.architectures.base import Architecture
from video2text.models.fast_layers import accelerate_model
from video2text.models.keras_models import CaptionNetwork, add_step_axis
from video2text.models.precision import use_precision
from video2text.runtime.tensors import Tensor

_DECODER_INPUTS = "tokens", "clip_indices", "token_positions"
_LOSS_INPUTS = "targets", "token_weights", "is_distilled"


class CaptionTrainingModel(keras.Model):
    """Maps a batch to (replica_count, token_count, 2): each token's weighted loss, and whether it ranks first.

    It shares the network's layers, and computes the logits of `network.models.training` for the real tokens only.

    Args:
        network: The network to train.
        example_batches: One batch of each shape. Validation has more frames than training if those are sampled.
        precision: The dtype policy that `network` was built with.
        teacher: Gives the target distributions of the distilled tokens. It is not trained.
    """

    def __init__(
        self,
        network: CaptionNetwork,
        example_batches: Sequence[Batch],
        precision: str,
        teacher: CaptionNetwork | None = None,
    ) -> None:
        super().__init__(name="caption_training_model", dtype=precision, autocast=False)
        self._input_names = [name for name in example_batches[0] if name not in _LOSS_INPUTS]
        batches = {self._get_shape_key(batch): batch for batch in example_batches}

        def build_models(source: CaptionNetwork) -> dict[str, keras.Model]:
            with use_precision(precision):
                return {
                    key: _build_packed_model(source.architecture, batch, self._input_names)
                    for key, batch in batches.items()
                }

        self.packed_models = build_models(network)
        self.teacher_models = build_models(teacher) if teacher else {}
        for teacher_model in self.teacher_models.values():
            teacher_model.trainable = False
        # `keras.callbacks.ModelCheckpoint` calls these. It gets the ordinary model, which can be loaded again.
        self.save, self.save_weights = network.models.training.save, network.models.training.save_weights
        self.built = True

    def _get_shape_key(self, batch: Batch) -> str:
        return str([tuple(batch[name].shape[2:]) for name in self._input_names])

    def compile_for_training(self, optimizer: keras.Optimizer) -> None:
        """Compile with the mean loss per token, and build the state that a checkpoint restores."""
        metrics = [
            keras.metrics.MeanMetricWrapper(lambda _, outputs: outputs[..., 0], name="token_loss"),
            keras.metrics.MeanMetricWrapper(lambda _, outputs: outputs[..., 1], name="accuracy"),
        ]
        self.compile(optimizer, _MeanTokenLoss(), weighted_metrics=metrics, auto_scale_loss=False)
        self.optimizer.build(self.trainable_variables)
        # Keras would build the loss and the metrics from the first batch, but cannot from a distributed one.
        targets, outputs = ops.zeros((1, 1)), ops.zeros((1, 1, 2))
        for compute in self.compute_loss, self.compute_metrics:
            compute(None, targets, outputs, targets)

    def call(self, batch: Batch, training: bool = False) -> Tensor:
        # TensorFlow leaves the first axis unknown, and calls the model once per replica. JAX shards one call.
        replica_count, caption_count, step_count = batch["tokens"].shape[0] or 1, *batch["tokens"].shape[1:]
        shape_key = self._get_shape_key(batch)
        clip_count = batch[self._input_names[-1]].shape[1]
        replica_indices = ops.arange(replica_count, dtype="int32")[:, None]
        batch = batch | {
            "clip_indices": batch["clip_indices"] + clip_count * replica_indices,
            "token_positions": batch["token_positions"] + caption_count * step_count * replica_indices,
        }
        batch = {
            name: ops.reshape(array, (replica_count * (array.shape[1] or -1), *array.shape[2:]))
            for name, array in batch.items()
        }
        inputs = [batch[name] for name in self._input_names]
        logits = ops.cast(self.packed_models[shape_key](inputs, training=training), "float32")
        losses = ops.sparse_categorical_crossentropy(batch["targets"], logits, from_logits=True)
        if self.teacher_models:
            teacher_logprobs = ops.log_softmax(
                ops.cast(self.teacher_models[shape_key](inputs, training=False), "float32")
            )
            divergences = ops.sum(ops.exp(teacher_logprobs) * (teacher_logprobs - ops.log_softmax(logits)), axis=1)
            losses = ops.where(batch["is_distilled"] > 0, divergences, losses)
        is_first = ops.take_along_axis(logits, batch["targets"][:, None], axis=1)[:, 0] >= ops.max(logits, axis=1)
        outputs = ops.stack([losses * batch["token_weights"], ops.cast(is_first, "float32")], axis=-1)
        return ops.reshape(outputs, (replica_count, -1, 2))


def _build_packed_model(architecture: Architecture, example_batch: Batch, input_names: list[str]) -> keras.Model:
    inputs = {
        name: keras.Input(example_batch[name].shape[2:], dtype=example_batch[name].dtype.name, name=name)
        for name in input_names
    }
    tokens, clip_indices, token_positions = inputs["tokens"], inputs["clip_indices"], inputs["token_positions"]
    encoded = architecture.encode({name: tensor for name, tensor in inputs.items() if name not in _DECODER_INPUTS})

    def gather_rows(tensors: dict[str, Tensor], indices: Tensor) -> dict[str, Tensor]:
        return {name: ops.take(tensor, indices, axis=0) for name, tensor in tensors.items()}

    hidden = architecture.decode(tokens, *(gather_rows(tensors, clip_indices) for tensors in encoded)).hidden
    hidden = ops.take(ops.reshape(hidden, (-1, hidden.shape[-1])), token_positions, axis=0)
    token_context = gather_rows(encoded[1], ops.take(clip_indices, token_positions // tokens.shape[1], axis=0))
    logits = architecture.compute_logits(ops.expand_dims(hidden, 1), add_step_axis(token_context))
    return accelerate_model(keras.Model(list(inputs.values()), ops.squeeze(logits, 1)))


class _MeanTokenLoss(keras.losses.Loss):
    def __init__(self) -> None:
        super().__init__(reduction="mean_with_sample_weight", dtype="float32")

    def call(self, _: Tensor, outputs: Tensor) -> Tensor:
        return outputs[..., 0]
