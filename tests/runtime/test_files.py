"""Atomic and synced writes."""

import errno
import os
from pathlib import Path

import pytest

from video2text.runtime import files
from video2text.runtime.files import create_atomically, write_atomically


def test_failed_write_keeps_old_content_and_names_destination(tmp_path):
    path = tmp_path / "result.txt"
    path.write_text("old")
    with pytest.raises(OSError, match=r"result\.txt"), write_atomically(path) as temporary_path:
        temporary_path.write_text("new")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_create_atomically_keeps_existing_file(tmp_path):
    path = tmp_path / "result.txt"
    path.write_text("old")
    with pytest.raises(FileExistsError), create_atomically(path) as temporary_path:
        temporary_path.write_text("new")
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_synced_write_flushes_content_before_rename_and_directories_after(monkeypatch):
    path, calls, sync_to_disk = Path("new", "model", "weights"), [], files.sync_to_disk
    monkeypatch.setattr(
        files, "sync_to_disk", lambda entry: calls.append((entry, path.exists())) or sync_to_disk(entry)
    )
    with write_atomically(path, sync=True) as temporary_path:
        temporary_path.write_text("new")
    assert calls == [(temporary_path, False), (Path("new/model"), True), (Path("new"), True), (Path(), True)]
    assert path.read_text() == "new"


@pytest.mark.parametrize(("code", "expected"), [(errno.EINVAL, "new"), (errno.EIO, "old")])
def test_synced_write_tolerates_unsupported_fsync_but_not_io_error(tmp_path, monkeypatch, code, expected):
    def fail_fsync(_):
        raise OSError(code, os.strerror(code))

    path = tmp_path / "weights"
    path.write_text("old")
    monkeypatch.setattr(os, "fsync", fail_fsync)
    try:
        with write_atomically(path, sync=True) as temporary_path:
            temporary_path.write_text("new")
    except OSError as error:
        assert (error.errno, error.filename) == (errno.EIO, str(path))
    assert path.read_text() == expected
