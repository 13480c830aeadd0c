"""The index file: formats, permissions and erasure."""

import os
import random
import shutil
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from footage import FIXTURES
from indexes import store_synthetic_file
from video2text import Library, Video2TextError
from video2text.retrieval.corrections import CorrectionStore
from video2text.retrieval.database import Index
from video2text.retrieval.text_search import TextQuery


@pytest.mark.parametrize("directory", sorted(FIXTURES.glob("index-*")), ids=lambda path: path.name)
def test_index_of_each_format_is_searchable(directory):
    with Library(shutil.copytree(directory, "index")) as library:
        assert [library.search(f"a {color} square")[0].shot.path.stem for color in ("red", "blue")] == ["red", "blue"]
        assert [correction.caption for correction in library.list_corrections()] == ["my blue square"]


def test_newer_or_damaged_index_is_rejected():
    shutil.copytree(FIXTURES / "index-1", "index")
    with closing(sqlite3.connect("index/index.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(Video2TextError, match="newer video2text"):
        Library("index")
    Path("index/index.sqlite").write_text("not a database, " * 100)
    with pytest.raises(Video2TextError, match="not a database"):
        Library("index")


@pytest.mark.parametrize("directory_exists", [False, True])
def test_index_and_journal_are_owner_only(directory_exists):
    previous_umask = os.umask(0)
    try:
        if directory_exists:
            Path("index").mkdir()
        with closing(Index(Path("index"), create=True)) as index, index.modify_shots() as sqlite:
            sqlite.execute("INSERT INTO contents VALUES ('a', 'model')")
            modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in Path("index").iterdir()}
    finally:
        os.umask(previous_umask)
    assert modes == {"index.sqlite": 0o600, "index.sqlite-journal": 0o600}
    assert stat.S_IMODE(Path("index").stat().st_mode) == (0o777 if directory_exists else 0o700)


@pytest.mark.parametrize("seed", range(4))
def test_removed_thumbnails_are_erased_from_file(seed):
    """Rebalancing a B-tree leaves copies of rows in the unused part of a page, which `secure_delete` misses."""
    generator, stored_names = random.Random(seed), []
    with closing(Index(Path("index"), create=True)) as index:
        index.connection.fetch_rows("PRAGMA synchronous = OFF")
        for batch in range(8):
            for name in (f"<file {batch}{number:03}>" for number in range(60)):
                thumbnails = [name.encode() * generator.randint(30, 300) for _ in range(generator.randint(1, 3))]
                store_synthetic_file(index, name, thumbnails)
                stored_names.append(name)
            removed_names = generator.sample(stored_names, 45)
            stored_names = [name for name in stored_names if name not in removed_names]
            index.update_files([], dict.fromkeys(Path("/", name) for name in removed_names))
            index.delete_unreferenced_contents()
            content = Path("index/index.sqlite").read_bytes()
            assert [name for name in removed_names if 2 * name.encode() in content] == []
            assert 2 * stored_names[0].encode() in content


@pytest.mark.parametrize("seed", range(2))
def test_deleted_and_replaced_corrections_are_erased_from_file(seed):
    generator, words_by_correction = random.Random(seed), {}

    def add_correction(content_id):
        word = "".join(generator.choices("bcdfgjklmnpq", k=10))
        correction = store.add_correction(content_id, Path("a"), f"{word} " * generator.randint(1, 40), None)
        store.store_embedding(correction.id, np.ones(768))
        words_by_correction[correction] = word

    with closing(Index(Path("index"), create=True)) as index:
        index.connection.fetch_rows("PRAGMA synchronous = OFF")
        store = CorrectionStore(index.connection)
        for batch in range(3):
            for number in range(80):
                add_correction(f"{batch}-{number}")
            for correction in generator.sample(list(words_by_correction), 40):
                if correction.id % 2:
                    store.delete_correction(correction.id)
                else:
                    add_correction(correction.content_id)
                assert words_by_correction.pop(correction).encode() not in index.connection.path.read_bytes()
        assert store.list_corrections() == list(words_by_correction)
        for correction, word in words_by_correction.items():
            assert [match.row_id for match in TextQuery(index.connection, word).find_matches()] == [correction.id]


def test_erasing_correction_keeps_ids_unique_and_other_passages_current():
    with closing(Index(Path("index"), create=True)) as index, closing(Index(Path("index"))) as other_index:
        store = CorrectionStore(index.connection)
        store_synthetic_file(index, "beach", [b"jpeg"])
        for expected_id in 1, 2:
            assert store.add_correction("beach", Path("beach"), "Polly", None).id == expected_id
            store.delete_correction(expected_id)
            assert [match.text for match in TextQuery(other_index.connection, "beach").find_matches()] == ["beach"]
        other_index.update_files([], {Path("/beach"): None})
        other_index.delete_unreferenced_contents()
        assert index.connection.fetch_rows("SELECT count(*) FROM passages") == [(0,)]


def test_erasing_correction_does_not_rewrite_other_passages():
    def count_changed_rows(index):
        store, (_, initial_count) = CorrectionStore(index.connection), index.connection.get_revision()
        store.add_correction("beach", Path("beach"), "Polly", None)
        store.delete_correction(store.add_correction("beach", Path("beach"), "Nala", None).id)
        return index.connection.get_revision()[1] - initial_count

    with closing(Index(Path("empty"), create=True)) as empty, closing(Index(Path("full"), create=True)) as full:
        store_synthetic_file(full, "beach", [b"jpeg"] * 200)
        assert count_changed_rows(full) == count_changed_rows(empty)
