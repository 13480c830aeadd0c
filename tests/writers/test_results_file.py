"""Rows of `predict --out`. Each source here is a text file whose content is its caption."""

import json
import os
import shutil
from contextlib import chdir
from pathlib import Path

import pytest

from video2text.annotations.reader import read_labels
from video2text.captioning.caption import Caption
from video2text.errors import MediaError, UsageError
from video2text.media.file_jobs import run_file_jobs
from video2text.transcription.timed_text import TimedText
from video2text.writers.results_file import ResultsFile
from video2text.writers.results_format import ResultsFormat


@pytest.fixture(params=["all.csv", "all.jsonl"])
def results_path(request):
    return Path(request.param).absolute()


def write_sources(directory, **texts_by_name):
    Path(directory).mkdir(exist_ok=True)
    for name, text in texts_by_name.items():
        Path(directory, name).write_text(text)


def update_results(results_path, directory, model="model"):
    """Return the number of captions that were computed."""

    def compute_caption(file):
        if not (text := file.path.read_text()):
            raise MediaError(f"{file}: empty")
        return Caption(text, 0.5)

    with ResultsFile(results_path, model) as results_file:
        files = results_file.select_pending_files(sorted(Path(directory).iterdir()))
        return sum(outcome.result is not None for outcome in run_file_jobs(compute_caption, files, results_file))


def read_rows(results_path, suffix=""):
    rows = ResultsFormat(results_path).parse_rows(Path(f"{results_path}{suffix}").read_bytes())
    return sorted((row["path"], row["caption"]) for row in rows)


def write_legacy_results(results_path, captions_by_path):
    if results_path.suffix == ".csv":
        lines = ['\ufeff"path","caption","confidence","model","alternatives"\r']
        lines += [f'"{path}","{caption}",0.5,"model",""\r' for path, caption in captions_by_path.items()]
    else:
        lines = [
            json.dumps({"path": path, "caption": caption, "confidence": 0.5, "model": "model"})
            for path, caption in captions_by_path.items()
        ]
    results_path.write_text("\n".join(lines) + "\n", "utf-8", newline="")


def test_same_name_in_another_working_directory_gets_its_own_row(results_path):
    for _ in range(2):
        for directory in "first", "second":
            write_sources(directory, image=f"{directory} card")
            with chdir(directory):
                update_results(results_path, ".")
    assert read_rows(results_path) == [(str(Path("second/image").resolve()), "second card"), ("image", "first card")]


def test_second_card_at_same_path_keeps_rows_of_first(results_path):
    write_sources("card", image="first card")
    update_results(results_path, "card")
    Path("card").rename("unmounted")
    write_sources("card", image="second card")
    assert (update_results(results_path, "card"), update_results(results_path, "card")) == (1, 0)
    assert read_rows(results_path) == [("card/image", "first card"), ("card/image", "second card")]


@pytest.mark.parametrize("is_directory_copied", [False, True])
def test_changed_file_replaces_its_row(results_path, is_directory_copied):
    write_sources("clips", a="half", b="unchanged", c="truncated later")
    update_results(results_path, "clips")
    results_path.chmod(0o600)
    if is_directory_copied:
        shutil.copytree(Path("clips").rename("original"), "clips")
    write_sources("clips", a="half and the rest", c="")
    assert update_results(results_path, "clips") == 1
    assert read_rows(results_path) == [("clips/a", "half and the rest"), ("clips/b", "unchanged")]
    assert read_rows(results_path, ".replaced") == [("clips/a", "half"), ("clips/c", "truncated later")]
    assert results_path.stat().st_mode & 0o777 == 0o600


def test_renamed_swapped_and_copied_files_need_no_inference(results_path):
    write_sources("clips", a="one", b="two", c="three")
    update_results(results_path, "clips")
    write_sources("clips", a="two", b="one", e="one")
    Path("clips/c").rename("clips/d")
    assert update_results(results_path, "clips") == 0
    assert read_rows(results_path) == [("clips/a", "two"), ("clips/b", "one"), ("clips/d", "three"), ("clips/e", "one")]
    assert not Path(f"{results_path}.replaced").exists()


def test_unchanged_files_are_not_pending(results_path):
    write_sources("clips", a="one")
    update_results(results_path, "clips")
    os.utime("clips/a", (1, 1))
    assert update_results(results_path, "clips") == 0
    with ResultsFile(results_path, "model") as results_file:
        assert results_file.select_pending_files([Path("clips/a").absolute()]) == []


def test_legacy_rows_migrate_unless_their_file_changed(results_path):
    write_sources("clips", a="one", b="two", c="new")
    write_legacy_results(results_path, {"clips/a": "edited", "clips/b": "stale", "elsewhere/z": "kept"})
    os.utime("clips/b", (0, results_path.stat().st_mtime + 10))
    assert update_results(results_path, "clips") == 2
    expected = [("clips/a", "edited"), ("clips/b", "two"), ("clips/c", "new"), ("elsewhere/z", "kept")]
    assert (read_rows(results_path), update_results(results_path, "clips")) == (expected, 0)


def test_legacy_row_of_changed_file_stays_stale_after_run_on_other_files(results_path):
    write_sources("clips", a="new")
    write_sources("other", b="two")
    write_legacy_results(results_path, {"clips/a": "stale"})
    os.utime(results_path, (1, 1))
    assert (update_results(results_path, "other"), update_results(results_path, "clips")) == (1, 1)
    assert read_rows(results_path) == [("clips/a", "new"), ("other/b", "two")]


def test_legacy_row_with_blank_caption_is_computed_again(results_path):
    write_sources("clips", a="visible", b="nothing to describe")
    write_legacy_results(results_path, dict.fromkeys(["clips/a", "clips/b"], "nothing to describe"))
    assert (update_results(results_path, "clips"), update_results(results_path, "clips")) == (2, 0)
    assert read_rows(results_path) == [("clips/a", "visible"), ("clips/b", "nothing to describe")]


def test_legacy_row_from_unknown_directory_does_not_skip_namesake(results_path):
    write_sources("second", a="second card", b="same")
    write_legacy_results(results_path, {"a": "first card", "b": "same"})
    with chdir("second"):
        assert update_results(results_path, ".") == 2
    expected = [(str(Path("second/a").resolve()), "second card"), ("a", "first card"), ("b", "same")]
    assert read_rows(results_path) == expected


def test_results_of_another_model_are_refused(results_path):
    write_sources("clips", a="one")
    update_results(results_path, "clips")
    with pytest.raises(UsageError, match="another model"):
        update_results(results_path, "clips", model="other")


def read_all_rows(results_path):
    return ResultsFormat(results_path).parse_rows(results_path.read_bytes())


def store_caption(results_path, caption, **options):
    """Return whether `clips/a` was pending, and its record."""
    with ResultsFile(results_path, "model", options) as results_file:
        files = results_file.select_pending_files([Path("clips/a")])
        list(run_file_jobs(lambda _: caption, files, results_file))
        return bool(files), results_file.get_record(Path("clips/a"))


def test_new_option_extends_row_and_keeps_edited_caption(results_path):
    write_sources("clips", a="one")
    speech, text = (TimedText(1, 2.5, '=1, "two"'),) * 20_000, (TimedText(0, 3, "Title\nName"),)
    store_caption(results_path, Caption("first", 0.5, speech=speech, language="en"), speech="base")
    results_path.write_bytes(results_path.read_bytes().replace(b"first", b"edited"))
    assert store_caption(results_path, Caption("second", 0.5, on_screen_text=text), ocr="v6")[0]
    assert store_caption(results_path, None, speech="base", ocr="v6") == (
        False,
        {
            "path": "clips/a",
            "caption": "edited",
            "confidence": 0.5,
            "language": "en",
            "speech": [item.to_record() for item in speech],
            "text": [{"start": 0, "end": 3, "text": "Title\nName"}],
        },
    )
    assert store_caption(results_path, Caption("third", 0.5), speech="small")[1]["speech"] == []
    assert read_rows(results_path) == [("clips/a", "edited")]
    assert not Path(f"{results_path}.replaced").exists()


@pytest.mark.parametrize("is_legacy", [False, True])
def test_reused_and_extended_rows_keep_model_of_their_caption(results_path, is_legacy):
    def update_with_new_model(**options):
        caption = Caption("new", 0.9, keywords=("word",))
        with ResultsFile(results_path, "new model", options, previous_models=["model"]) as results_file:
            files = results_file.select_pending_files(sorted(Path("clips").iterdir()))
            list(run_file_jobs(lambda _: caption, files, results_file))
        rows = read_all_rows(results_path)
        return {row["path"]: (row["caption"], row["confidence"], row["model"]) for row in rows}

    write_sources("clips", a="one", b="two", c="three")
    if is_legacy:
        write_legacy_results(results_path, {"clips/a": "one", "clips/b": "two", "clips/c": "three"})
        os.utime(results_path, (0, results_path.stat().st_mtime + 10))
    update_results(results_path, "clips")
    Path("clips/b").rename("clips/renamed")
    write_sources("clips", c="changed", copy="one")
    expected = {
        "clips/a": ("one", 0.5, "model"),
        "clips/copy": ("one", 0.5, "model"),
        "clips/renamed": ("two", 0.5, "model"),
        "clips/c": ("new", 0.9, "new model"),
    }
    assert update_with_new_model() == expected
    assert update_with_new_model(keywords="1") == expected
    assert [row["keywords"] for row in read_all_rows(results_path)] == [["word"]] * 4


def test_long_transcript_is_not_read_as_caption(results_path):
    write_sources("clips", a="one")
    speech = (TimedText(1, 2.5, "several spoken words"),) * 10_000
    caption = Caption("a talk", 0.5, speech=speech, on_screen_text=speech[:2], keywords=("a b", "c"))
    store_caption(results_path, caption, speech="base", ocr="v6", keywords="2")
    assert read_labels(results_path).captions == {"clips/a": ["a talk"]}


def test_failure_has_one_row_until_file_succeeds_or_is_deleted(results_path):
    write_sources("clips", a="", b="")
    for message in "empty", "empty", "damaged":
        with ResultsFile(results_path, "model") as results_file:
            for file in Path("clips/a"), Path("clips/b"):
                results_file.add_failure(file, MediaError(f"{file}: {message}"))
    assert [(row["caption"], row["error"]) for row in read_all_rows(results_path)] == [("", "damaged")] * 2
    write_sources("clips", a="one")
    Path("clips/b").unlink()
    assert update_results(results_path, "clips") == 1
    assert read_rows(results_path) == [("clips/a", "one")]
    assert not Path(f"{results_path}.replaced").exists()
