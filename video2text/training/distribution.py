"""Data-parallel training over the selected devices."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import keras

from video2text.runtime import devices
from video2text.training.batching import TrainingBatch


@contextmanager
def distribute_training() -> Iterator[int]:
    """Enter a data-parallel scope over all usable GPUs, or else over all logical CPUs. Yield the replica count."""
    backend, gpus = keras.backend.backend(), devices.list_gpus()
    names = gpus or (keras.distribution.list_devices("cpu") if backend != "torch" else [])
    if len(names) < 2:
        with nullcontext() if gpus else keras.device("cpu:0"):  # the backend itself would prefer a visible GPU
            yield 1
    elif backend == "jax":
        with keras.distribution.DataParallel(devices=names, auto_shard_dataset=False).scope():
            yield len(names)
    else:
        import tensorflow as tf

        with tf.distribute.MirroredStrategy(names).scope():
            yield len(names)


def distribute_batch(batch: TrainingBatch) -> TrainingBatch:
    """Give each replica its row of a batch, for `train_on_batch`. `fit` does this by itself, and so does JAX."""
    if keras.backend.backend() != "tensorflow":
        return batch
    import tensorflow as tf

    return tf.distribute.get_strategy().experimental_distribute_values_from_function(
        lambda replica: keras.tree.map_structure(
            lambda array: tf.constant(array[None, replica.replica_id_in_sync_group]), batch
        )
    )
