"""The Python API's captioner, with the built-in model."""

import dataclasses
import pickle

import numpy as np
import pytest

import video2text
from footage import draw_moving_shape, draw_text_page, read_sample_frames, write_video
from video2text.annotations.reader import read_labels
from video2text.errors import UsageError
from video2text.evaluation.cider import compute_cider
from video2text.evaluation.scores import tokenize_corpus
from video2text.models.serialization import BUILTIN_DIRECTORY
from video2text.runtime.files import SAMPLE_VIDEO

BIRDS = {"bird", "parrot", "cockatoo"}


def test_caption_many_accepts_paths_and_frames():
    captioner, frames = video2text.load(), read_sample_frames()
    file_caption, frames_caption, image_caption, missing = captioner.caption_many(
        [SAMPLE_VIDEO, frames, frames[0], "missing.mp4"]
    )
    assert all(BIRDS & set(caption.text.split()) for caption in (file_caption, frames_caption, image_caption))
    assert file_caption == captioner.caption(str(SAMPLE_VIDEO))
    assert isinstance(missing, video2text.MediaError)
    with pytest.raises(dataclasses.FrozenInstanceError):
        file_caption.text = ""
    for options in {"beam": 0}, {"beam": 257}, {"top": 0}:
        with pytest.raises(video2text.Video2TextError, match=r"must be in \[1, 256\], got"):
            captioner.caption(SAMPLE_VIDEO, **options)


def test_caption_many_accepts_one_path_or_one_array():
    captioner, frames = video2text.load(), draw_moving_shape(count=2)
    path = write_video("clip.mp4", frames)
    for media in path, str(path), frames, frames[0]:
        assert list(captioner.caption_many(media)) == [captioner.caption(media)]
    assert len(list(captioner.caption_many(np.stack([frames, frames])))) == 2


def test_load_selects_device():
    captioner = video2text.load(device="cpu")
    assert (captioner.device, video2text.load().device) == ("cpu", "auto")
    assert pickle.loads(pickle.dumps(captioner)) is captioner
    with pytest.raises(UsageError, match="device must be one of"):
        video2text.load(device="tpu")


def test_caption_mostly_black_clip_uses_visible_frames():
    frames = read_sample_frames()[:40].copy()
    frames[:35] = 0
    assert BIRDS & set(video2text.load().caption(frames).text.split())


def test_caption_long_black_intro_uses_visible_frames():
    frames = read_sample_frames((160, 68))[:10]
    assert BIRDS & set(video2text.load().caption(write_video("a.mp4", [*[frames[0] * 0] * 900, *frames])).text.split())


def test_caption_slide_names_no_person():
    assert not {"man", "woman", "person", "someone"} & set(video2text.load().caption(draw_text_page()).text.split())


@pytest.mark.slow
def test_builtin_model_cider_is_high_and_rises_with_confidence(data):
    labels = read_labels(data / "msvd/dev/testing_label.json").captions
    captions = list(video2text.load().caption_many(data / "msvd/dev/video" / name for name in labels))
    scores = np.array(compute_cider(*tokenize_corpus([caption.text for caption in captions], list(labels.values()))))
    low_confidence_scores, high_confidence_scores = np.array_split(
        scores[np.argsort([caption.confidence for caption in captions])], 2
    )
    assert scores.mean() > 125
    assert high_confidence_scores.mean() > low_confidence_scores.mean()


def test_builtin_model_is_under_40_megabytes():
    assert sum(file.stat().st_size for file in BUILTIN_DIRECTORY.iterdir()) < 40e6
