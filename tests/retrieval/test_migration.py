"""Indexes of format 1, as the release wrote them, and of format 2."""

import ctypes
import os
import shutil
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from footage import FIXTURES
from indexes import RELEASED_MTIME_NS, search_all, search_paths, set_mtime
from processes import start_process, wait_for_process
from video2text import Library, Video2TextError, load
from video2text.captioning.captioner import PREVIOUS_BUILTIN_IDENTITIES
from video2text.retrieval import migration
from video2text.retrieval.embeddings import compute_search_embeddings
from video2text.retrieval.text_search import TextQuery

pytestmark = pytest.mark.usefixtures("released_library")

DATABASE = Path("video_index/index.sqlite")
CORRECTIONS = [
    ("film.mp4", 3, 6, "Polly turns her head"),
    ("film.mp4", None, None, "the annual meeting"),
    ("blue.mp4", None, None, "my blue square"),
    ("red.bmp", None, None, "the company logo"),
    ("removed.png", None, None, "a removed drawing"),
    ("upload.jpg", None, None, "an uploaded photo"),
]


@pytest.fixture(autouse=True)
def released_identity(monkeypatch):
    """Give the built-in model the identity in the index, so that only a file that changed is captioned again."""
    monkeypatch.setattr(load("builtin"), "identity", PREVIOUS_BUILTIN_IDENTITIES[0])


def list_corrections():
    with Library() as library:
        return [(c.path.name, c.start, c.end, c.caption) for c in library.list_corrections()]


def search_captions(path):
    return {caption for hit_path, _, caption in search_all() if hit_path == path}


def execute_sql(sql, path=DATABASE):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(sql).fetchall()


def write_other_image(path):
    """Write a file with the size and the modification time of `red.bmp`."""
    Image.open(FIXTURES / "released-library/media/red.bmp").point(lambda level: 255 - level).save(path)
    set_mtime(path, RELEASED_MTIME_NS)


def test_migration_keeps_every_correction_and_shot(run_command, computed_names):
    assert list_corrections() == CORRECTIONS
    assert "0 indexed, 4 unchanged, 0 removed" in run_command("index", "media")[2]
    assert (computed_names, list_corrections()) == ([], CORRECTIONS)
    assert search_captions("media/film.mp4") == {"Polly turns her head", "the annual meeting"}
    assert search_captions("media/bird.jpg") == {"a parrot is standing on a branch"}
    assert stat.S_IMODE(DATABASE.stat().st_mode) == 0o600


def test_new_builtin_model_captions_files_again_and_keeps_corrections(run_command, monkeypatch):
    monkeypatch.setattr(load("builtin"), "identity", "recall-00000000")
    assert "4 indexed, 0 unchanged, 0 removed" in run_command("index", "media")[2]
    assert list_corrections() == CORRECTIONS
    assert search_captions("media/film.mp4") >= {"Polly turns her head", "the annual meeting"}


@pytest.mark.parametrize("version", [1, 2])
def test_migration_produces_schema_of_new_index(version):
    def read_schema(directory):
        Library(directory, create=True).index.close()
        assert execute_sql("PRAGMA foreign_key_check", f"{directory}/index.sqlite") == []
        return execute_sql(
            """SELECT object.name, column.name, column.type, key."table", key.on_delete FROM sqlite_schema AS object
            LEFT JOIN pragma_table_info(object.name) AS column LEFT JOIN pragma_foreign_key_list(object.name) AS key
            ORDER BY 1, 2""",
            f"{directory}/index.sqlite",
        )

    directory = "video_index" if version == 1 else shutil.copytree(FIXTURES / "index-2", "index")
    assert read_schema(directory) == read_schema("new_index")


def test_format_2_migration_recomputes_search_embeddings_and_keeps_mode():
    path = shutil.copytree(FIXTURES / "index-2", Path("index")) / "index.sqlite"
    path.chmod(0o644)
    with Library("index") as library:
        _, image_embeddings = library.index.load_embeddings("image_embeddings")
        expected = [compute_search_embeddings(embedding[None], [(0, 0)])[0] for embedding in image_embeddings]
        np.testing.assert_allclose(library.index.load_embeddings("search_embeddings")[1], expected, atol=1e-3)
    assert stat.S_IMODE(path.stat().st_mode) == 0o644


def test_format_2_migration_keeps_correction_searchable_and_erasable():
    path = shutil.copytree(FIXTURES / "index-2", Path("index")) / "index.sqlite"
    with Library("index") as library:
        assert library.search("my blue square")[0].match.source == "correction"
        library.delete_correction(1)
        assert [match.text for match in TextQuery(library.index.connection, "blue").find_matches()] == ["blue.mp4"]
    assert b"my blue" not in path.read_bytes()


def test_read_only_format_2_index_gives_hits_of_migrated_one(monkeypatch):
    def search_index(directory):
        with Library(shutil.copytree(FIXTURES / "index-2", directory)) as library:
            return [hit.to_record() for query in ("my blue square", "a red square") for hit in library.search(query)]

    expected, connect = search_index("writable"), sqlite3.connect
    monkeypatch.setattr(
        sqlite3, "connect", lambda path, **options: connect(f"file:{path}?mode=ro", uri=True, **options)
    )
    assert search_index("read-only") == expected
    assert execute_sql("PRAGMA user_version", "read-only/index.sqlite") == [(2,)]


def test_migration_erases_thumbnails_in_free_pages():
    [(thumbnail,)] = execute_sql("SELECT jpeg FROM thumbnails WHERE shot = 1")
    execute_sql("DELETE FROM thumbnails WHERE shot = 1")
    assert thumbnail[-200:] in DATABASE.read_bytes()
    list_corrections()
    assert thumbnail[-200:] not in DATABASE.read_bytes()


def test_failed_migration_leaves_file_unchanged(monkeypatch):
    def raise_disk_full(*_):
        raise sqlite3.DatabaseError("database or disk is full")

    content = DATABASE.read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(migration, "_insert_corrections", raise_disk_full)
        with pytest.raises(Video2TextError, match="disk is full"):
            Library()
    assert (DATABASE.read_bytes(), list_corrections()) == (content, CORRECTIONS)


@pytest.mark.parametrize("read_only_path", [DATABASE, DATABASE.parent], ids=["file", "directory"])
def test_read_only_index_is_searchable(read_only_path):
    content = DATABASE.read_bytes()
    read_only_path.chmod(0o555)
    # Root obeys permissions only without a capability: prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE).
    options = {"preexec_fn": lambda: ctypes.CDLL(None).prctl(24, 1)} if os.geteuid() == 0 else {}
    status, stdout, _ = wait_for_process(start_process("search", "the company logo", "--top", 1, **options))
    assert (status, "red.bmp" in stdout, "the company logo" in stdout) == (0, True, True)
    assert DATABASE.read_bytes() == content


@pytest.mark.parametrize("is_moved_first", [False, True], ids=["after-migration", "before-migration"])
@pytest.mark.parametrize("copy_function", [shutil.copy2, shutil.copyfile])
def test_moved_library_keeps_shots_and_corrections(run_command, computed_names, is_moved_first, copy_function):
    if not is_moved_first:
        list_corrections()
    shutil.copytree("media", "moved", copy_function=copy_function)
    shutil.rmtree("media")
    assert "0 indexed, 4 unchanged, 0 removed" in run_command("index", "moved")[2]
    assert (computed_names, search_paths()) == ([], sorted(map(str, Path("moved").iterdir())))
    assert search_captions("moved/film.mp4") == {"Polly turns her head", "the annual meeting"}
    assert search_captions("moved/red.bmp") == {"the company logo"}


def test_file_renamed_before_migration_keeps_correction(run_command, computed_names):
    Path("media/blue.mp4").rename("media/renamed.mp4")
    assert "0 indexed, 4 unchanged, 0 removed" in run_command("index", "media")[2]
    assert (computed_names, search_captions("media/renamed.mp4")) == ([], {"my blue square"})


def test_file_offline_during_migration_keeps_correction(run_command, computed_names):
    shutil.move("media", "unmounted")
    assert search_captions("media/blue.mp4") == {"my blue square"}
    shutil.move("unmounted", "media")
    run_command("index", "media")
    Path("media/blue.mp4").rename("media/renamed.mp4")
    os.utime("media/renamed.mp4")
    run_command("index", "media")
    assert (computed_names, search_captions("media/renamed.mp4")) == ([], {"my blue square"})


def test_replaced_file_does_not_inherit_correction(run_command):
    Path("backup").mkdir()
    shutil.move("media/red.bmp", "backup")
    write_other_image("media/red.bmp")
    os.utime("media/red.bmp")
    run_command("index", "media")
    assert "the company logo" not in search_captions("media/red.bmp")
    assert list_corrections() == CORRECTIONS
    run_command("index", "backup")
    assert search_captions("backup/red.bmp") == {"the company logo"}


@pytest.mark.parametrize("name", ["red.bmp", "other.bmp"])
def test_other_file_with_equal_signature_does_not_inherit_correction(run_command, name):
    shutil.move("media", "unmounted")
    Path("card").mkdir()
    write_other_image(f"card/{name}")
    assert "1 indexed" in run_command("index", "card")[2]
    assert "the company logo" not in search_captions(f"card/{name}")


def test_file_retouched_before_migration_does_not_inherit_correction(run_command):
    Image.open("media/red.bmp").point(lambda level: level - 8).save("media/red.bmp")
    assert "1 indexed" in run_command("index", "media")[2]
    assert "the company logo" not in search_captions("media/red.bmp")


def test_correction_without_recorded_content_is_not_attached_by_name(run_command):
    Image.open("media/bird.jpg").save("media/removed.png")
    shutil.copy("media/bird.jpg", "media/upload.jpg")
    run_command("index", "media")
    assert not {caption for _, _, caption in search_all()} & {"a removed drawing", "an uploaded photo"}
    assert list_corrections() == CORRECTIONS


def test_copies_with_different_corrections_keep_both():
    shutil.copy2("media/red.bmp", "media/bird.jpg")
    execute_sql("UPDATE files SET stamp = (SELECT stamp FROM files WHERE id = 4) WHERE id = 1")
    execute_sql("INSERT INTO corrections SELECT path, 0, 0, 'the other copy', 1 FROM files WHERE id = 1")
    assert search_captions("media/red.bmp") == {"the company logo", "the other copy"}


def test_correction_of_long_shot_does_not_become_whole_file_correction():
    execute_sql("UPDATE corrections SET whole = 1 WHERE start = 3")
    assert list_corrections() == CORRECTIONS


def test_deleting_migrated_correction_restores_model_caption(run_command, computed_names):
    with Library() as library:
        for correction in library.list_corrections()[1:3]:
            library.delete_correction(correction.id)
    assert search_captions("media/blue.mp4") == {"a blue square"}
    assert "the annual meeting" not in search_captions("media/film.mp4")
    run_command("index", "media")
    assert sorted(computed_names) == ["blue.mp4", "film.mp4"]
    assert "Polly turns her head" in search_captions("media/film.mp4")


def test_replacing_migrated_whole_file_correction_removes_its_text_from_shots():
    with Library() as library:
        library.add_correction("media/film.mp4", "the spring meeting")
    captions = search_captions("media/film.mp4")
    assert ("the annual meeting" in captions, captions > {"the spring meeting", "Polly turns her head"}) == (
        False,
        True,
    )
