"""Loading networks: once for each device, and concurrently."""

import threading

import numpy as np
import pytest

from video2text.backbones import runner, siglip, xclip
from video2text.backbones.runner import get_runner, preload_networks
from video2text.errors import ModelError
from video2text.runtime import devices


@pytest.fixture(autouse=True)
def _forget_runners(monkeypatch):
    monkeypatch.delenv("VIDEO2TEXT_ENGINE", raising=False)
    monkeypatch.setattr(runner, "_runners", {})


def test_runners_are_separate_for_each_device(monkeypatch):
    monkeypatch.setattr(devices, "_detect_gpus", lambda: ("gpu:0", "gpu:1"))
    monkeypatch.setattr(runner, "NetworkRunner", lambda _, keras_devices: keras_devices)
    with devices.use_device("cpu"):
        assert get_runner(siglip.NETWORK) == ()
    assert get_runner(siglip.NETWORK) == ("gpu:0", "gpu:1")


def test_preload_networks_loads_each_once_and_concurrently(monkeypatch):
    barrier, loaded_names = threading.Barrier(3, timeout=30), []

    def load_network(network, _):
        loaded_names.append(network.name)
        barrier.wait()
        return network.name

    monkeypatch.setattr(runner, "NetworkRunner", load_network)
    with devices.use_device("cpu"), preload_networks(siglip.NETWORK, xclip.NETWORK):
        barrier.wait()
        assert [get_runner(siglip.NETWORK), get_runner(xclip.NETWORK)] == ["siglip", "xclip"]
    assert sorted(loaded_names) == ["siglip", "xclip"]


def test_preload_networks_leaves_load_error_to_get_runner(monkeypatch):
    def fail_to_load(*_):
        raise ModelError("damaged")

    monkeypatch.setattr(runner, "NetworkRunner", fail_to_load)
    with preload_networks(siglip.NETWORK), pytest.raises(ModelError, match="damaged"):
        get_runner(siglip.NETWORK)


@pytest.mark.parametrize("value", [np.inf, np.nan])
def test_runner_rejects_output_that_is_not_finite(monkeypatch, value):
    monkeypatch.setattr(runner, "_create_keras_function", lambda *_: lambda batch: [np.ones_like(batch), batch])
    network_runner = runner.NetworkRunner(siglip.NETWORK, ("gpu:0",))
    assert network_runner(np.array([2.0]))[1] == [2.0]
    with pytest.raises(ModelError, match="'siglip' returned infinite or NaN"):
        network_runner(np.array([2.0, value]))


def test_padded_batch_sizes_are_few_and_fit_80_frames_exactly():
    padded_sizes = {size: runner.get_padded_batch_size(size) for size in range(1, 81)}
    assert all(size <= padded_size < 2 * size for size, padded_size in padded_sizes.items())
    assert set(padded_sizes.values()) == {1, 2, 4, 8, 16, 32, 48, 64, 80}
