"""Adam, its learning rate schedule, loss scaling, and their state by name."""

from collections.abc import Sequence

import keras
from keras import ops

from video2text.models.configs import TrainingConfig
from video2text.models.variables import Variables
from video2text.runtime import devices
from video2text.runtime.tensors import Tensor

_WARMUP_FRACTION = 0.06
_FINAL_LEARNING_RATE_FRACTION = 0.02


def create_optimizer(config: TrainingConfig, total_steps: int, precision: str) -> keras.Optimizer:
    learning_rate = config.learning_rate
    if config.schedule == "cosine":
        warmup_steps = max(1, round(_WARMUP_FRACTION * total_steps))
        learning_rate = keras.optimizers.schedules.CosineDecay(
            0.0,
            max(1, total_steps - warmup_steps),
            _FINAL_LEARNING_RATE_FRACTION,
            warmup_target=learning_rate,
            warmup_steps=warmup_steps,
        )
    is_tensorflow_cpu = keras.backend.backend() == "tensorflow" and not devices.list_gpus()
    optimizer_class = FusedAdam if is_tensorflow_cpu else keras.optimizers.Adam
    optimizer = optimizer_class(learning_rate, beta_2=0.99, weight_decay=config.weight_decay or None)
    return SynchronizedLossScaleOptimizer(optimizer) if precision == "mixed_float16" else optimizer


def collect_optimizer_variables(optimizer: keras.Optimizer, weights: Variables) -> Variables:
    """Return the state of a built optimizer by names that do not depend on the device or the precision."""
    if isinstance(optimizer, keras.optimizers.LossScaleOptimizer):
        loss_scale = {"loss_scale": optimizer.dynamic_scale, "loss_scale_steps": optimizer.step_counter}
        return collect_optimizer_variables(optimizer.inner_optimizer, weights) | loss_scale
    variables = {item.name: item for item in optimizer.variables if item.name in ("iteration", "learning_rate")}
    for name, weight in weights.items():
        if weight.trainable:
            index = optimizer._get_variable_index(weight)
            variables[f"momentum/{name}"] = optimizer._momentums[index]
            variables[f"velocity/{name}"] = optimizer._velocities[index]
    return variables


class FusedAdam(keras.optimizers.Adam):
    """Adam as TensorFlow's single kernel. On a CPU, each of the dozen operations in Keras's is a pass over memory."""

    def update_step(self, gradient: Tensor, variable: keras.Variable, learning_rate: Tensor) -> None:
        import tensorflow as tf

        index, step = self._get_variable_index(variable), ops.cast(self.iterations + 1, "float32")
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=self._momentums[index].handle,
            v=self._velocities[index].handle,
            beta1_power=self.beta_1**step,
            beta2_power=self.beta_2**step,
            lr=learning_rate,
            beta1=self.beta_1,
            beta2=self.beta_2,
            epsilon=self.epsilon,
            grad=gradient,
        )


class SynchronizedLossScaleOptimizer(keras.optimizers.LossScaleOptimizer):
    """Skips a step if the gradients of any replica overflow.

    Under `MirroredStrategy`, Keras checks the gradients before it sums them, and uses only the first replica's result.
    """

    def check_finite(self, grads: Sequence[Tensor]) -> Tensor:
        is_finite = super().check_finite(grads)
        if keras.backend.backend() != "tensorflow":
            return is_finite
        import tensorflow as tf

        overflow_count = tf.distribute.get_replica_context().all_reduce("SUM", 1 - ops.cast(is_finite, "float32"))
        return ops.equal(overflow_count, 0)
