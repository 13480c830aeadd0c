import json
import os
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import video2text
from footage import FIXTURES, draw_moving_shape
from video2text import Captioner, ModelError
from video2text.models.serialization import load_model, save_model

JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=4,
)


@pytest.fixture
def model_directory():
    return Path(shutil.copytree(FIXTURES / "model-3", "model")).absolute()


def mutate_manifest(data, fixture_name, section_names):
    manifest = json.loads((FIXTURES / fixture_name / "model.json").read_text())
    section = data.draw(st.sampled_from([manifest, *(manifest[name] for name in section_names)]))
    section[data.draw(st.sampled_from(sorted(section)))] = data.draw(JSON_VALUES)
    return json.dumps(manifest)


@pytest.mark.parametrize("directory", sorted(FIXTURES.glob("model-*")), ids=lambda path: path.name)
def test_load_captions_with_every_format(directory):
    captions = [video2text.load(directory).caption(draw_moving_shape(color)).text for color in ("red", "blue")]
    assert captions == ["a red square moves right", "a blue square moves right"]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"format": 99}, "newer video2text"),
        ({"fingerprint": "another VGG16"}, "another VGG16"),
        ({"weights_crc32": 1}, "incomplete"),
        ({"vocabulary": ["<pad>", "<bos>", "<eos>", "<unk>"]}, "do not fit"),
        ({"shapes": {"features": [0, 768]}}, r"two positive integers .* got \[0, 768\]"),
    ],
)
def test_load_names_cause_of_wrong_manifest(model_directory, changes, cause):
    path = model_directory / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    with pytest.raises(ModelError, match=cause):
        Captioner(model_directory)


def test_load_rejects_unknown_architecture_of_format_1():
    path = Path(shutil.copytree(FIXTURES / "model-1", "model"), "model.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"settings": {"architecture": "os"}}))
    with pytest.raises(ModelError, match=r"architecture must be one of .* got 'os'"):
        load_model(path.parent)


def test_load_rejects_damaged_weights(model_directory):
    [path] = model_directory.glob("weights-*")
    path.write_bytes(path.read_bytes()[:-4] + b"oops")
    with pytest.raises(ModelError, match="checksum"):
        Captioner(model_directory)


@given(st.data())
def test_any_manifest_gives_captioner_or_model_error(model_directory, data):
    (model_directory / "model.json").write_text(mutate_manifest(data, "model-3", ("model", "decoding", "shapes")))
    captioner = None
    with suppress(ModelError):
        captioner = Captioner(model_directory)
    assert captioner is None or 0 <= captioner.caption(draw_moving_shape()[0]).confidence <= 1


@given(st.data())
def test_any_format_1_manifest_gives_model_or_model_error(data):
    directory = Path(shutil.copytree(FIXTURES / "model-1", "model", dirs_exist_ok=True))
    (directory / "model.json").write_text(mutate_manifest(data, "model-1", ("settings", "shapes")))
    model = None
    with suppress(ModelError):
        model = load_model(directory)
    assert model is None or "output_projection/bias" in model.weights


def test_save_model_syncs_new_files_before_deleting_old(model_directory, monkeypatch):
    model, [old_weights] = load_model(model_directory), model_directory.glob("weights-*")
    old_existed_at_sync, sync_file = [], os.fsync
    monkeypatch.setattr(os, "fsync", lambda file: (old_existed_at_sync.append(old_weights.exists()), sync_file(file)))
    save_model(replace(model, weights={name: array + 1 for name, array in model.weights.items()}), model_directory)
    assert len(old_existed_at_sync) >= 6  # three files, and the directory after each
    assert all(old_existed_at_sync)
    assert sorted(path.suffix for path in model_directory.iterdir()) == [".json", ".safetensors", ".zip"]
