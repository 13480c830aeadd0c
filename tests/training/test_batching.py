import math
from unittest.mock import patch

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tiny_models import CAPTIONS, RandomClip
from video2text.media.sampling import get_uniform_indices
from video2text.models.configs import TrainingConfig
from video2text.text.vocabulary import BOS, EOS
from video2text.training.batch_planning import BatchPlanner, BatchStream
from video2text.training.batching import BatchReader, Example

CAPTION_LENGTHS = st.lists(st.lists(st.integers(1, 9), min_size=1, max_size=12), min_size=1, max_size=15)


def create_examples(caption_lengths):
    """Each clip's captions repeat a token that identifies the clip."""
    return [
        Example(RandomClip(index), [[BOS, *[4 + index] * length, EOS] for length in lengths])
        for index, lengths in enumerate(caption_lengths)
    ]


@given(CAPTION_LENGTHS, st.integers(1, 20), st.integers(1, 3))
def test_pass_has_every_token_once_in_batches_of_one_shape(caption_lengths, batch_size, replica_count):
    examples, reader = create_examples(caption_lengths), BatchReader(["features"], 5, replica_count)
    planner = BatchPlanner(examples, TrainingConfig(batch_size=batch_size), 5, replica_count)
    batches = [reader.read_batch(plan, planner.shape) for plan in planner.plan_pass(1)]
    assert len({tuple(array.shape for array in batch.values()) for batch, _, _ in batches}) == 1
    actual = np.concatenate([targets[weights > 0] for _, targets, weights in batches])
    assert sorted(actual) == sorted(token for example in examples for ids in example.captions for token in ids[1:])
    for batch, targets, _ in batches:
        for replica, index in zip(*np.nonzero(targets > EOS), strict=True):
            row = batch["token_positions"][replica, index] // planner.shape.step_count
            expected = examples[targets[replica, index] - 4].clip.arrays["features"]
            assert np.array_equal(batch["features"][replica, batch["clip_indices"][replica, row]], expected)


@given(CAPTION_LENGTHS, st.integers(1, 20), st.lists(st.integers(0, 40), max_size=6))
def test_stream_gives_same_plan_for_step_in_any_order(caption_lengths, batch_size, steps):
    planner = BatchPlanner(create_examples(caption_lengths), TrainingConfig(batch_size=batch_size), 5)
    expected, stream = [plan for number in range(1, 42) for plan in planner.plan_pass(number)], BatchStream(planner)
    assert [stream.get_plan(step) for step in steps] == [expected[step] for step in steps]


@given(st.sampled_from([5, 30, 50, 79]), st.integers(0, 3))
def test_training_samples_one_frame_per_block_and_validation_all(drawn_frames, seed):
    clip = RandomClip(0, {"features": [80, 1]})
    clip.arrays["features"][:, 0] = np.arange(80)
    examples, config = [Example(clip, CAPTIONS)], TrainingConfig(drawn_frames=drawn_frames, batch_size=3, seed=seed)
    planner, reader = BatchPlanner(examples, config, 80), BatchReader(["features"], 80)

    def read_frame_indices(plans):
        return reader.read_batch(plans[0], planner.shape)[0]["features"].ravel().astype(int)

    passes = np.array([read_frame_indices(planner.plan_pass(number)) for number in range(200)])
    assert (get_uniform_indices(drawn_frames, 80)[passes] == np.arange(drawn_frames)).all()
    assert set(passes.ravel()) == set(range(80))
    assert read_frame_indices(planner.plan_evaluation(examples)).tolist() == list(range(80))


@given(CAPTION_LENGTHS, st.integers(0, 4), st.integers(1, 2000))
def test_feature_cache_gives_same_batches_and_rereads_only_clips_beyond_its_size(lengths, drawn_frames, cache_bytes):
    examples = create_examples(lengths)
    planner = BatchPlanner(examples, TrainingConfig(batch_size=7, drawn_frames=drawn_frames), 5)
    plans, names = planner.plan_pass(1) + planner.plan_pass(2), ["features", "grid"]
    expected = [BatchReader(names, 5).read_batch(plan, planner.shape) for plan in plans]
    reader = BatchReader(names, 5, free_cache_bytes=cache_bytes)
    np.testing.assert_equal([reader.read_batch(plan, planner.shape) for plan in plans], expected)

    with patch.object(RandomClip, "read", autospec=True, side_effect=RandomClip.read) as read:
        for plan in plans:
            reader.read_batch(plan, planner.shape)
    clip_bytes = sum(examples[0].clip.arrays[name].nbytes for name in names)
    expected_count = max(0, len(examples) - math.ceil(cache_bytes / clip_bytes))
    assert len({id(call.args[0]) for call in read.call_args_list}) == expected_count
