"""Cache entries."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from footage import FIXTURES
from video2text.features.cache import FORMAT_VERSION, CacheEntry, EntryOrigin, FeatureCache, write_entry
from video2text.media.sampling import get_uniform_indices, get_uniform_positions


@given(st.integers(1, 100), st.integers(1, 100))
def test_read_positions_matches_indexing_whole_entry(row_count, position_count):
    features = np.arange(row_count * 3, dtype=np.float32).reshape(row_count, 3)
    arrays = {"features": features, "motion": np.ones((8, 48))}
    write_entry(Path("clip.h5"), EntryOrigin("clip.mp4", "", "", ""), [arrays])
    actual = CacheEntry.open(Path("clip.h5")).read(arrays, positions=get_uniform_positions(position_count))
    assert np.array_equal(actual["features"], features[get_uniform_indices(row_count, position_count)])
    assert np.array_equal(actual["motion"], arrays["motion"])


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_cache_of_each_format_trains(run_command, version):
    directory = FIXTURES / f"cache-{version}"
    [entry] = FeatureCache(directory, "efficientnet_b0").list_entries()
    shapes = {name: array.shape for name, array in entry.read(["features", "grid", "motion"]).items()}
    assert shapes == {"features": (16, 1280), "grid": (49, 1280), "motion": (8, 48)}
    Path("labels.txt").write_text("red a red square moves right")
    flags = "--cache", directory, "--captions", "labels.txt", "--init", FIXTURES / "model-1", "--epochs", 1
    assert run_command("train", *flags)[0] == 0
