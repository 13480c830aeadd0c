"""Action recognition with SigLIP and X-CLIP."""

import numpy as np
import pytest

import video2text
from footage import draw_moving_shape, read_sample_frames
from video2text.captioning import actions
from video2text.media.source import FrameSample
from video2text.runtime.tensors import l2_normalize

CLASS_COUNT = 64


@pytest.fixture
def table(monkeypatch):
    """Class `i` is axis `i` of every space, and the last axis is evidence of a person."""
    axes = np.eye(CLASS_COUNT + 1, dtype=np.float32)
    table = actions.ActionTable(axes[:-1], axes[:-1], axes[:-1], 20 * axes[-1], np.float32(-4))
    monkeypatch.setattr(actions, "load_action_table", lambda: table)
    return table


def create_embedding(class_scores, person_score=1.0):
    embedding = np.random.default_rng(len(class_scores)).normal(0, 0.1, CLASS_COUNT + 1).astype(np.float32)
    embedding[list(class_scores)], embedding[-1] = list(class_scores.values()), person_score
    return l2_normalize(embedding)


def test_compute_offset_points_to_action_that_both_networks_see(table):
    offset = table.compute_offset(create_embedding({3: 1, 5: 1.1}), create_embedding({3: 1}))
    assert (offset.argmax(), offset[3] > 0.5) == (3, True)


def test_compute_offset_is_zero_if_only_xclip_sees_action(table):
    assert not table.compute_offset(create_embedding({5: 0.3, 3: -0.1}), create_embedding({3: 0.6})).any()


def test_compute_offset_is_continuous_in_person_score(table):
    embeddings = [create_embedding({3: 1}, score) for score in np.linspace(0, 1, 200)]
    weights = [table.compute_offset(embedding, embedding)[3] for embedding in embeddings]
    assert (weights[0], weights[-1] > 0.5, np.abs(np.diff(weights)).max() < 0.1) == (0, True, True)


@pytest.mark.parametrize(("person_score", "frame_count", "is_run"), [(1, 8, True), (0, 8, False), (1, 3, False)])
def test_xclip_runs_only_on_several_frames_of_person(table, monkeypatch, person_score, frame_count, is_run):
    embedding, calls = create_embedding({3: 1}, person_score), []
    monkeypatch.setattr(actions, "compute_video_embedding", lambda *_: calls.append(1) or embedding)
    offset = actions.compute_action_offset(embedding, FrameSample.from_frames(draw_moving_shape(count=frame_count)))
    assert (bool(calls), offset.any()) == (is_run, is_run)


def test_xclip_does_not_run_if_siglip_sees_no_action(table, monkeypatch):
    monkeypatch.setattr(actions, "compute_video_embedding", lambda _: pytest.fail("X-CLIP was run"))
    sample = FrameSample.from_frames(draw_moving_shape(count=8))
    assert not actions.compute_action_offset(create_embedding({}), sample).any()


def test_builtin_model_does_not_run_xclip_on_animal(monkeypatch):
    monkeypatch.setattr(actions, "compute_video_embedding", lambda *_: pytest.fail("X-CLIP was run"))
    assert video2text.load("builtin").caption(read_sample_frames()).confidence > 0


def test_builtin_model_names_actions_of_hmdb51_clips(data):
    expected_words = {"climb-0": "climb", "shoot_bow-2": "bow", "smoke-4": "smok"}
    captions = video2text.load("builtin").caption_many(data / f"hmdb51/video/{name}.mp4" for name in expected_words)
    assert all(word in caption.text for word, caption in zip(expected_words.values(), captions, strict=True))
