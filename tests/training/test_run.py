"""`train`, on twelve clips of moving shapes."""

import csv
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from safetensors import safe_open
from safetensors.numpy import load, save_file

import video2text
from footage import FIXTURES, draw_moving_shape, write_video
from markers import mark_exhaustive_except
from processes import start_process, wait_for_process, wait_until
from video2text.media.reader import open_media
from video2text.models.presets import PRESETS
from video2text.models.serialization import load_model
from video2text.runtime.files import SAMPLE_VIDEO
from video2text.training.checkpoint import Checkpoint

SMALL_MODEL = "--backbone", "efficientnet_b0", "--units", 48, "--embedding", 24, "--frames", 4, "--max-tokens", 10


@pytest.fixture
def run_train(run_command, shapes):
    return lambda *flags: run_command("train", "--cache", shapes / "cache", *SMALL_MODEL, *flags)


def caption_clips(shapes):
    return {path.stem: video2text.load("model").caption(path).text for path in (shapes / "videos").iterdir()}


def count_correct(captions):
    """Count the captions that have their clip's color and shape."""
    return sum(text.split()[1:3] == name.split("-")[:2] for name, text in captions.items())


def read_history():
    with Path("model/history.csv").open() as file:
        return list(csv.DictReader(file))


def have_same_weights(*directories):
    first, second = (load_model(Path(directory)).weights for directory in directories)
    return all(np.allclose(first[name], second[name], atol=1e-5) for name in first)


@pytest.mark.slow
@pytest.mark.parametrize(
    "preset", mark_exhaustive_except([name for name in PRESETS if name != "builtin"], "msvd-lstm", "attend-video")
)
def test_preset_learns_color_and_shape(run_train, run_command, shapes, preset):
    flags = "--validation", 0, "--epochs", 70, "--learning-rate", 0.01, "--dropout", 0.1
    assert run_train("--preset", preset, *flags, *("--frames", 8) * (preset == "attend-video"))[0] == 0
    captions = caption_clips(shapes)
    assert count_correct(captions) >= 10
    if preset == "attend-video":  # each clip has its reverse in the set
        assert [text.split()[-1] for text in captions.values()] == [name.split("-")[-1] for name in captions]
        unseen = draw_moving_shape("green", "circle", 40, 24)
        assert [video2text.load().caption(unseen[::step]).text.split()[-1] for step in (1, -1)] == ["right", "left"]
    status, _, stderr = run_command("predict", shapes / "videos/red-square-left.mp4", "--attention", "attention.png")
    if preset in ("attend-gru", "transformer", "attend-video"):
        assert (status, np.asarray(Image.open("attention.png")).std() > 10) == (0, True)
    else:
        assert (status, "no attention" in stderr) == (2, True)


def test_initial_weights_follow_token_counts_and_word_vectors(run_command, shapes):
    Path("glove.txt").write_text("red 1 0 0\nblue 0 3 0\n")
    flags = "--epochs", 1, "--learning-rate", 1e-9, "--validation", 0, "--embeddings", "glove.txt", "--tensorboard"
    assert run_command("train", "--cache", shapes / "cache", *SMALL_MODEL[:4], "--frames", 2, *flags)[0] == 0
    model = load_model(Path("model"))
    odds = dict(zip(model.vocabulary.tokens, np.exp(model.weights["output_projection/bias"]), strict=True))
    assert odds["moves"] / odds["left"] == pytest.approx((12 + 1) / (6 + 1), abs=0.01)
    red, blue = (model.weights["embedding/embeddings"][model.vocabulary.token_ids[word]] for word in ("red", "blue"))
    assert blue / red[0] == pytest.approx([0, 3, 0], abs=1e-4)
    [events] = Path("model/tensorboard/train").iterdir()
    assert b"epoch_loss" in events.read_bytes()


def test_run_reports_records_and_never_replaces_model(run_train, run_command, shapes, tmp_path):
    status, stdout, stderr = run_train("--epochs", 2, "--select", "cider", "--drawn-frames", 2)
    assert status == 0
    assert "labels.csv" in stderr
    assert "Kept 12 of 12 captions" in stderr
    assert "perplexity" in stdout
    assert "Validation CIDEr" in stdout
    split = json.loads(Path("model/split.json").read_text())
    assert (len(split["train"]), len(split["validation"]), len({*split["train"], *split["validation"]})) == (10, 2, 12)
    assert np.asarray(Image.open("model/loss.png")).std() > 10
    assert "Using ./model" in run_command("predict", SAMPLE_VIDEO)[2]
    for path in Path("model").iterdir():
        assert bytes(tmp_path.parent) not in path.read_bytes(), path

    manifest = Path("model/model.json").read_bytes()
    status, _, stderr = run_train("--epochs", 1)
    assert (status, "--overwrite" in stderr, Path("model/model.json").read_bytes()) == (2, True, manifest)
    assert run_command("train", "--resume", "--epochs", 3)[0] == 0
    assert [row["number"] for row in read_history()] == ["1", "2", "3"]


def test_resume_from_other_directory_keeps_recorded_settings_and_paths(run_command, shapes, monkeypatch):
    shutil.copytree(FIXTURES / "model-3", "base")
    Path("clips.txt").write_text("red-square-left\nblue-circle-right\n")
    assert (
        run_command("train", "--cache", shapes / "cache", "--init", "base", "--split", "clips.txt", "--epochs", 1)[0]
        == 0
    )
    monkeypatch.setitem(PRESETS, "msvd-lstm", PRESETS["msvd-lstm"].override({"learning_rate": 0.5}))
    Path("other").mkdir()
    monkeypatch.chdir("other")
    status, _, stderr = run_command("train", "--resume", "--epochs", 2, "--out", "../model")
    assert (status, "Resuming after epoch 1" in stderr, "2 clips to train on" in stderr) == (0, True, True)
    assert Checkpoint.find(Path("../model")).run["settings"]["learning_rate"] < 0.5


def test_fine_tuning_in_place_resumes_from_preserved_initial_model(run_command, shapes):
    shutil.copytree(FIXTURES / "model-3", "model")
    flags = "--cache", shapes / "cache", "--init", "model", "--overwrite", "--interpolation", 0.5, "--epochs", 1
    assert run_command("train", *flags, "--batch-size", 500)[0] == 0
    shutil.copytree("model", "first")
    assert run_command("train", "--resume")[0] == 0
    assert have_same_weights("model", "first")


def test_checkpoint_format_1_resumes_with_all_frames(run_command, shapes):
    path = Path(shutil.copytree(FIXTURES / "released-presets/msvd-lstm", "model"), "checkpoint.safetensors")
    with safe_open(path, "np") as file:
        metadata = json.loads(file.metadata()["run"]) | {"format": 1}
    del metadata["request"]["settings"]["drawn_frames"]
    save_file(load(path.read_bytes()), path, {"run": json.dumps(metadata)})
    assert run_command("train", "--resume", "--epochs", 31, "--cache", shapes / "cache")[0] == 0
    assert (len(read_history()), Checkpoint.find(Path("model")).run["settings"]["drawn_frames"]) == (31, 0)


@pytest.mark.slow
def test_resume_after_sigkill_matches_uninterrupted_run(run_train, shapes):
    flags = "--epochs", 12, "--dropout", 0.2, "--batch-size", 4, "--precision", "float32"
    process = start_process("train", "--cache", shapes / "cache", *SMALL_MODEL, *flags)
    wait_until(Path("model/checkpoint.safetensors").exists)
    process.kill()
    process.communicate()
    assert not Path("model/model.json").exists()
    assert "Resuming after epoch" in run_train(*flags)[2]
    run_train(*flags, "--out", "uninterrupted")
    assert have_same_weights("model", "uninterrupted")


def test_run_interrupted_while_saving_finishes_on_next_run(run_train, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("video2text.training.records.save_records", interrupt)
        assert run_train("--epochs", 1)[0] == 130
    assert (Path("model/model.json").exists(), Path("model/history.csv").exists()) == (True, False)
    assert run_train("--epochs", 1)[0] == 0
    assert len(read_history()) == 1


def test_early_stopping_keeps_best_epoch(run_train):
    run_train("--select", "loss", "--patience", 2, "--learning-rate", 0.2, "--epochs", 100)
    losses = [float(row["validation_loss"]) for row in read_history()]
    best_epoch = int(np.argmin(losses)) + 1
    assert len(losses) == best_epoch + 2 < 100
    run_train("--select", "last", "--learning-rate", 0.2, "--epochs", best_epoch, "--out", "stopped")
    assert have_same_weights("model", "stopped")


@pytest.mark.slow
@pytest.mark.exhaustive
def test_builtin_model_learns_new_clips_and_words(run_command, shapes):
    Path("labels.txt").write_text("red-square-left the zorb slides away\nblue-circle-left the quux rolls away\n")
    paths = [shapes / "videos" / f"{name}-left.mp4" for name in ("red-square", "blue-circle")]
    run_command("extract", *paths, "--backbone", "siglip")
    assert run_command("train", "--init", "builtin", "--captions", "labels.txt", "--epochs", 40)[0] == 0
    assert [video2text.load().caption(path).text for path in paths] == ["the zorb slides away", "the quux rolls away"]


@pytest.mark.slow
def test_fine_tuning_defaults_improve_held_out_clips_and_keep_other_captions(run_command, shapes):
    Path("labels.txt").write_text(
        "".join(
            f"{path.stem} a person is sliding a {path.stem.split('-')[0]} piece\n"
            for path in (shapes / "videos").iterdir()
        )
    )
    for path in (shapes / "videos").iterdir():  # two frames of each, as SigLIP would take most of the time
        write_video(Path("videos", path.name), open_media(path).sample([0.25, 0.75], 224).frames)
    run_command("extract", "videos", "--backbone", "siglip")
    status, stdout, _ = run_command("train", "--init", "builtin", "--captions", "labels.txt")
    held_out, general = (tuple(map(float, pair)) for pair in re.findall(r"([\d.]+) before, ([\d.]+) after", stdout))
    assert (status, held_out[1] > held_out[0], general[1] >= 0.92 * general[0]) == (0, True, True)
    before, after = (video2text.load(model).caption(SAMPLE_VIDEO) for model in ("builtin", "model"))
    assert {"parrot", "cockatoo", "bird"} & set(before.text.split()) & set(after.text.split())
    assert not {"person", "sliding", "piece"} & set(after.text.split())
    assert after.confidence <= before.confidence + 0.02


def test_model_trained_on_arrays_refuses_video(run_command):
    Path("data/feat").mkdir(parents=True)
    for seed, name in enumerate(("a.avi", "b.avi")):
        np.save(f"data/feat/{name}.npy", np.random.default_rng(seed).random((80, 4096)))
    labels = [{"id": "a.avi", "caption": ["A man plays a flute."]}, {"id": "b.avi", "caption": ["The cat is asleep."]}]
    Path("data/training_label.json").write_text(json.dumps(labels))
    assert run_command("extract", "data/feat")[0] == 0
    assert run_command("train", "--frames", 4, "--units", 32, "--epochs", 40, "--learning-rate", 0.01)[0] == 0
    assert run_command("predict", "data/feat/b.avi.npy")[1] == "the cat is asleep\n"
    status, _, stderr = run_command("predict", SAMPLE_VIDEO)
    assert (status, "cannot caption raw video" in stderr) == (1, True)
    assert "unknown extractor" in run_command("predict", "data/feat/b.avi.npy", "--model", "builtin")[2]


@pytest.mark.slow
@pytest.mark.parametrize("backend", mark_exhaustive_except(["tensorflow", "jax"], "tensorflow"))
def test_training_distributes_over_two_virtual_devices(shapes, backend):
    Path("two_devices.py").write_text(
        """
import gc, sys
from video2text.runtime.keras_backend import import_keras
keras = import_keras()
gc.freeze()
if keras.backend.backend() == "tensorflow":
    import tensorflow as tf
    [cpu] = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
from video2text import train
from video2text.training.distribution import distribute_training
with distribute_training() as replica_count:
    print(replica_count, "devices")
sys.exit(train.main())
"""
    )
    env = {"KERAS_BACKEND": backend, "JAX_NUM_CPU_DEVICES": "2", "CUDA_VISIBLE_DEVICES": ""}
    flags = "--cache", shapes / "cache", *SMALL_MODEL, "--validation", 0, "--epochs", 60, "--learning-rate", 0.01
    process = start_process(*flags, "--self-critical-epochs", 1, module="two_devices", env=env)
    status, stdout, stderr = wait_for_process(process)
    assert (status, stdout.split("\n")[0]) == (0, "2 devices"), stderr
    assert count_correct(caption_clips(shapes)) >= 10


@pytest.mark.slow
@pytest.mark.exhaustive
def test_mixed_float16_learns_and_resumes(run_train, run_command, shapes):
    assert run_train("--validation", 0, "--learning-rate", 0.01, "--epochs", 2, "--precision", "mixed_float16")[0] == 0
    assert run_command("train", "--resume", "--epochs", 70)[0] == 0
    assert "loss_scale" in Checkpoint.find(Path("model")).load_state().optimizer
    assert count_correct(caption_clips(shapes)) >= 10


@pytest.mark.slow
@pytest.mark.exhaustive
def test_keras_code_passes_its_tests_on_jax():
    tests = Path(__file__).parents[1]
    selection = (
        "packed_loss or (compiled_search and (msvd or transformer or recall)) or (close_to_keras and efficientnet)"
    )
    paths = tests / "training/test_trainer.py", tests / "decoding", tests / "backbones"
    status, stdout, _ = wait_for_process(
        start_process(*paths, "-k", selection, "-m", "", module="pytest", env={"KERAS_BACKEND": "jax"})
    )
    assert status == 0, stdout
