"""Content ids, which stored files depend on."""

import hashlib
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from video2text.media.content_id import FULL_HASH_MAX_BYTES, compute_content_id

LARGE_SIZE = FULL_HASH_MAX_BYTES + 1


def compute_sparse_file_id(size, changed_offset=None):
    """Return the id of a file of zeros, with one byte set to 1 at `changed_offset`."""
    with open("sparse", "wb") as file:
        file.truncate(size)
        if changed_offset is not None:
            file.seek(changed_offset)
            file.write(b"\x01")
    return compute_content_id(Path("sparse"))


@given(st.binary())
def test_small_file_id_is_sha256_prefix(content):
    Path("file").write_bytes(content)
    assert compute_content_id(Path("file")) == hashlib.sha256(content).hexdigest()[:32]


def test_id_ignores_name_and_modification_time():
    for name in ("a.mp4", "b.jpg"):
        Path(name).write_bytes(b"content")
    os.utime("b.jpg", (0, 0))
    assert compute_content_id(Path("a.mp4")) == compute_content_id(Path("b.jpg"))


def test_file_at_threshold_is_hashed_whole():
    assert compute_sparse_file_id(FULL_HASH_MAX_BYTES) == hashlib.sha256(bytes(2**26)).hexdigest()[:32]


def test_large_file_id_follows_stored_algorithm():
    content = memoryview(np.random.default_rng(0).bytes(LARGE_SIZE))
    Path("file").write_bytes(content)
    blocks = (content[index * (LARGE_SIZE - 2**16) // 255 :][: 2**16] for index in range(256))
    expected = hashlib.sha256(LARGE_SIZE.to_bytes(8, "big") + b"".join(blocks)).hexdigest()[:32]
    assert compute_content_id(Path("file")) == expected


@pytest.mark.parametrize("changed_offset", [0, LARGE_SIZE - 1])
def test_large_file_id_covers_first_and_last_byte(changed_offset):
    assert compute_sparse_file_id(LARGE_SIZE, changed_offset) != compute_sparse_file_id(LARGE_SIZE)


@settings(max_examples=10)
@given(st.integers(LARGE_SIZE, 2**32))
def test_large_file_id_covers_size(size):
    assert compute_sparse_file_id(size) != compute_sparse_file_id(size + 1)
