"""The dtype policy of a model's layers."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import keras

from video2text.runtime import devices


def choose_precision(precision: str) -> str:
    """Resolve `auto`: float16 on a GPU, bfloat16 on a CPU with AVX512-BF16 under TensorFlow, and otherwise float32."""
    if precision != "auto":
        return precision
    if devices.list_gpus():
        return "mixed_float16"
    cpu_info = Path("/proc/cpuinfo")
    has_bfloat16 = (
        keras.backend.backend() == "tensorflow" and cpu_info.exists() and "avx512_bf16" in cpu_info.read_text()
    )
    return "mixed_bfloat16" if has_bfloat16 else "float32"


@contextmanager
def use_precision(precision: str) -> Iterator[None]:
    """Make `precision` the dtype policy of the layers that this thread creates inside the block."""
    previous_policy = keras.config.dtype_policy()
    keras.config.set_dtype_policy(precision)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(previous_policy)
