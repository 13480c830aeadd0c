"""Run a network on the selected device: on GPUs through Keras, or on the CPU through OpenVINO."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING

import numpy as np

from video2text.backbones.custom_network import AnyNetwork, CustomNetwork
from video2text.backbones.graph import Network
from video2text.backbones.outputs import check_outputs_finite
from video2text.runtime import devices
from video2text.runtime.cancellation import POLL_SECONDS, check_cancelled, hold_lock
from video2text.runtime.keras_backend import import_keras
from video2text.runtime.parallel import open_thread_pool
from video2text.runtime.tensors import pad_batch

if TYPE_CHECKING:
    from video2text.runtime.openvino_inference import InferenceFunction

_CPU_BATCH_SIZE, _GPU_BATCH_SIZE = 16, 128
_BATCH_SIZE_MULTIPLE = 16
_CORES_PER_STREAM = 4

_runners: dict[tuple[str, tuple[str, ...]], NetworkRunner] = {}
_load_locks: dict[str, threading.Lock] = {}


def get_runner(network: AnyNetwork) -> InferenceFunction:
    """Return the process-wide runner of `network` for the selected device."""
    if isinstance(network, CustomNetwork):
        return network
    keras_devices = tuple(devices.list_gpus() or ["cpu:0"]) if devices.should_use_keras() else ()
    key = network.name, keras_devices
    if key not in _runners:
        # OpenVINO can load different networks concurrently. Keras's layer naming and state are not thread-safe.
        with hold_lock(
            _load_locks.setdefault("keras" if keras_devices else f"openvino/{network.name}", threading.Lock())
        ):
            if key not in _runners:
                check_cancelled()
                _runners[key] = NetworkRunner(network, keras_devices)
    return _runners[key]


def get_stream_count() -> int:
    """Return how many calls of one runner can be in progress at a time on the CPU."""
    return max(1, devices.get_core_count() // _CORES_PER_STREAM)


@contextmanager
def preload_networks(*networks: AnyNetwork) -> Iterator[None]:
    """Load each network in its own background thread while the block runs.

    In the block, `get_runner` waits for its own network only, and raises the error if that cannot be loaded. Leaving
    the block cancels the remaining loads, and waits for those that OpenVINO has started.
    """
    with open_thread_pool(max(1, len(networks))) as submit:
        for network in networks:
            submit(get_runner, network)
        yield


class NetworkRunner:
    """Thread-safe inference: each call acquires one GPU, or one OpenVINO stream with its share of the cores."""

    def __init__(self, network: Network, keras_devices: tuple[str, ...]) -> None:
        """Load `network` on each of `keras_devices` or, if there are none, compile it with OpenVINO."""
        if keras_devices:
            functions = [_create_keras_function(network, device) for device in keras_devices]
        else:
            from video2text.backbones.openvino_runtime import create_inference_functions

            functions = create_inference_functions(network, get_stream_count())
        self._name = network.name
        self._batch_size = _GPU_BATCH_SIZE if any(map(_is_gpu, keras_devices)) else _CPU_BATCH_SIZE
        self._idle_functions: SimpleQueue[InferenceFunction] = SimpleQueue()
        for function in functions:
            self._idle_functions.put(function)

    def __call__(self, inputs: np.ndarray) -> list[np.ndarray]:
        """Run the network.

        Args:
            inputs: uint8 images of shape (count, size, size, 3), uint8 clips of shape
                (count, frame_count, size, size, 3), or int32 token ids of shape (count, length).

        Returns:
            The network's float32 outputs, each of shape (count, ...).

        Raises:
            ModelError: An output is infinite or NaN, as after an overflow in float16.
        """
        batch_outputs = []
        infer = self._acquire_function()
        try:
            for batch in np.array_split(inputs, -(-len(inputs) // self._batch_size)):
                check_cancelled()
                batch_outputs.append(infer(batch))
        finally:
            self._idle_functions.put(infer)
        outputs = [np.concatenate(chunks) for chunks in zip(*batch_outputs, strict=True)]
        check_outputs_finite(self._name, outputs)
        return outputs

    def _acquire_function(self) -> InferenceFunction:
        while True:
            with suppress(Empty):
                return self._idle_functions.get(timeout=POLL_SECONDS)
            check_cancelled()


def _is_gpu(keras_device: str) -> bool:
    return keras_device.lower().startswith("gpu")


def get_padded_batch_size(size: int) -> int:
    """Round up to a power of two or a multiple of 16, whichever is smaller, as each size is compiled separately."""
    return min(1 << (size - 1).bit_length(), math.ceil(size / _BATCH_SIZE_MULTIPLE) * _BATCH_SIZE_MULTIPLE)


def _create_keras_function(network: Network, device: str) -> InferenceFunction:
    keras = import_keras()
    from video2text.backbones.keras_graph import build_keras_model

    with keras.device(device):
        model = build_keras_model(network, "mixed_float16" if _is_gpu(device) else "float32")
        model.compile()

    def infer(batch: np.ndarray) -> list[np.ndarray]:
        padded_batch = pad_batch(batch, get_padded_batch_size(len(batch)))
        with keras.device(device):
            return [output[: len(batch)] for output in keras.tree.flatten(model.predict_on_batch(padded_batch))]

    return infer
