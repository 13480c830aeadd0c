"""The per-file job loop."""

import os
from pathlib import Path

from video2text.errors import MediaError
from video2text.media.file_jobs import run_file_jobs


class MemoryStore(dict):
    def reuse_result(self, file):
        return file.identity.content_id in self

    def add_result(self, file, result):
        self[file.identity.content_id] = result


def write_files(**texts_by_name):
    for name, text in texts_by_name.items():
        Path(name).write_text(text)
    return [Path(name) for name in texts_by_name]


def test_run_file_jobs_computes_each_content_once():
    paths = write_files(a="one", b="one", c="two", d="one")
    outcomes = run_file_jobs(lambda file: file.path.read_text(), paths, MemoryStore())
    assert [(outcome.path, outcome.result) for outcome in outcomes] == list(
        zip(paths, ["one", None, "two", None], strict=True)
    )


def test_run_file_jobs_names_each_failed_file():
    def raise_error(file):
        raise MediaError(f"{file}: damaged")

    os.mkfifo("pipe")
    paths = [*write_files(a="same", b="same"), Path("pipe"), Path("missing")]
    errors = [str(outcome.error) for outcome in run_file_jobs(raise_error, paths, MemoryStore())]
    assert errors == ["a: damaged", "b: damaged", "pipe: not a regular file", "missing: No such file or directory"]


def test_run_file_jobs_discards_result_of_file_that_changed():
    store = MemoryStore()
    [outcome] = run_file_jobs(lambda file: file.path.write_text("half and the rest"), write_files(a="half"), store)
    assert ("changed while it was read" in str(outcome.error), store) == (True, {})
