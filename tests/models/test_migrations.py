"""Model directories of format 2, one per preset. `expected.json` has what the release that wrote them computed."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from footage import FIXTURES
from markers import mark_exhaustive_except
from processes import run_python
from video2text.decoding.caption_decoder import CaptionDecoder
from video2text.models.serialization import BUILTIN_DIRECTORY, load_model

RELEASED = FIXTURES / "released-presets"
EXPECTED = json.loads((RELEASED / "expected.json").read_text())
RESUMABLE_NAMES = [name for name in EXPECTED if "resumed_losses" in EXPECTED[name]]


@pytest.mark.parametrize("name", EXPECTED)
def test_released_model_generates_same_hypotheses(name):
    model, random = load_model(RELEASED / name), np.random.default_rng(0)
    clip = {key: np.float32(np.abs(random.normal(size=shape)) * 0.3) for key, shape in model.input_shapes.items()}
    hypotheses = {item.text: item.mean_logprob for item in CaptionDecoder(model).generate([clip])[0][:3]}
    assert list(hypotheses) == list(EXPECTED[name]["hypotheses"])
    assert hypotheses == pytest.approx(EXPECTED[name]["hypotheses"], abs=1e-4)


@pytest.mark.parametrize("name", mark_exhaustive_except(RESUMABLE_NAMES, "msvd-lstm", "fine-tuned-recall"))
def test_released_checkpoint_resumes_with_same_losses(run_command, shapes, name):
    shutil.copytree(RELEASED / name, "model")
    shutil.copytree(RELEASED / "fine-tuned-recall", "seed")  # stands in for the `--init` of that run
    assert run_command("train", "--resume", "--epochs", 32, "--cache", shapes / "cache")[0] == 0
    with Path("model/history.csv").open() as file:
        losses = [float(row["loss"]) for row in csv.DictReader(file)]
    expected = EXPECTED[name]["resumed_losses"]
    assert (len(losses), losses[30]) == (32, pytest.approx(expected[0], abs=0.03))  # features vary with the CPU
    assert losses[31] - losses[30] == pytest.approx(expected[1] - expected[0], rel=0.2, abs=0.005)


def test_released_checkpoint_with_loss_scale_resumes_in_float32(run_command, shapes):
    shutil.copytree(RELEASED / "msvd-lstm-float16", "model")
    flags = "--resume", "--epochs", 4, "--precision", "float32", "--cache", shapes / "cache"
    status, _, stderr = run_command("train", *flags)
    assert (status, "Resuming after epoch 3" in stderr) == (0, True)


@pytest.mark.slow
def test_released_model_is_converted_once_without_importing_tensorflow(tmp_path):
    directory = Path(shutil.copytree(FIXTURES / "model-2", "model"))
    files_before = sorted(directory.iterdir())
    script = """
import logging, sys
from pathlib import Path
from video2text.decoding.caption_decoder import CaptionDecoder
from video2text.models.serialization import load_model
logging.basicConfig(stream=sys.stdout, level="INFO", format="%(message)s")
for _ in range(2):
    CaptionDecoder(load_model(Path("model")))
print("tensorflow" in sys.modules)
"""
    stdout = run_python(script, VIDEO2TEXT_HOME=str(tmp_path / "home"))
    assert stdout == "Converting the model for the CPU (once)\nFalse\n"
    assert sorted(directory.iterdir()) == files_before


def test_builtin_model_ships_its_graphs():
    assert load_model(BUILTIN_DIRECTORY).graph_archive
