"""`index`: modified, moved, copied, deleted and offline files."""

import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest

import video2text
from footage import draw_moving_shape, write_video
from indexes import list_indexed_paths, search_all, search_paths, set_mtime, write_image, write_many_shot_video
from processes import start_process, wait_for_process, wait_until
from video2text import Library
from video2text.retrieval.indexer import Indexer


@pytest.fixture
def photos(computed_names):
    """Three indexed images in `photos/`. The red one has a correction."""
    for name in "red", "green", "trip/blue":
        write_image(f"photos/{name}.bmp", Path(name).name)
    with Library(create=True) as library:
        library.add("photos")
        library.add_correction("photos/red.bmp", "my logo")
    computed_names.clear()


def get_captions():
    return {path: caption for path, _, caption in search_all()}


def simulate_other_device():
    """Record every indexed file as being on a file system that is not mounted."""
    with Library() as library, library.index.modify_shots() as sqlite:
        sqlite.execute("UPDATE files SET device = '-1'")


def test_index_processes_only_changes(run_command):
    for name in "abc":
        write_video(f"media/{name}.mp4", draw_moving_shape())
    run_command("index", "media")
    write_video("media/a.mp4", draw_moving_shape("blue"))
    Path("media/b.mp4").unlink()
    assert "1 indexed, 1 unchanged, 1 removed, 0 failed" in run_command("index", "media")[2]
    assert list_indexed_paths() == ["media/a.mp4", "media/c.mp4"]


@pytest.mark.parametrize("system_files", [[], [".DS_Store"], ["Thumbs.db", "._.Trashes"]])
def test_index_keeps_files_of_unmounted_drive(run_command, system_files):
    write_image("drive/a.png")
    write_image("home/b.png")
    run_command("index", "drive", "home")
    shutil.move("drive", "unmounted")
    run_command("index", "home")
    run_command("index", "drive", "home")
    Path("drive").mkdir()  # the mount point
    for name in system_files:
        Path("drive", name).write_text("metadata")
    run_command("index", "drive", "home")
    assert list_indexed_paths() == search_paths() == ["drive/a.png", "home/b.png"]


def test_index_keeps_results_of_renamed_file(run_command, photos, computed_names):
    Path("photos/red.bmp").rename("photos/trip/logo.bmp")
    assert "0 indexed, 3 unchanged, 0 removed" in run_command("index", "photos")[2]
    assert (computed_names, get_captions()["photos/trip/logo.bmp"]) == ([], "my logo")
    assert list_indexed_paths() == ["photos/green.bmp", "photos/trip/blue.bmp", "photos/trip/logo.bmp"]
    with Library() as library:
        assert [correction.path.name for correction in library.list_corrections()] == ["logo.bmp"]


def test_index_keeps_results_of_swapped_files(run_command, photos, computed_names):
    for source, target in ("red", "swap"), ("green", "red"), ("swap", "green"):
        Path(f"photos/{source}.bmp").rename(f"photos/{target}.bmp")
    run_command("index", "photos")
    captions = get_captions()
    assert (computed_names, captions["photos/green.bmp"], "green" in captions["photos/red.bmp"]) == (
        [],
        "my logo",
        True,
    )


def test_index_keeps_results_of_moved_library(run_command, photos, computed_names):
    expected = {path.replace("photos", "pictures"): caption for path, caption in get_captions().items()}
    shutil.copytree("photos", "pictures", copy_function=shutil.copyfile)
    shutil.rmtree("photos")
    run_command("index", "pictures")
    assert (computed_names, get_captions(), list_indexed_paths()) == ([], expected, sorted(expected))


def test_index_removes_file_deleted_from_moved_library(run_command, photos):
    shutil.move("photos", "pictures")
    shutil.rmtree("pictures/trip")
    assert "0 indexed, 2 unchanged, 1 removed" in run_command("index", "pictures")[2]
    assert list_indexed_paths() == ["pictures/green.bmp", "pictures/red.bmp"]


def test_index_keeps_results_of_library_moved_in_parts(run_command, photos, computed_names):
    shutil.move("photos/trip", "trip")
    shutil.move("photos", "pictures")
    run_command("index", "trip")
    assert search_paths() == ["trip/blue.bmp"]
    run_command("index", "pictures")
    assert (computed_names, search_paths()) == ([], ["pictures/green.bmp", "pictures/red.bmp", "trip/blue.bmp"])


def test_index_hides_offline_path_only_while_copy_is_present(run_command, photos):
    simulate_other_device()
    shutil.move("photos", "unmounted")
    write_image("desktop/other.png", "blue", "circle")
    shutil.copy("unmounted/red.bmp", "desktop")
    run_command("index", "desktop")
    assert [path for path in search_paths() if "red" in path] == ["desktop/red.bmp"]
    Path("desktop/red.bmp").unlink()
    run_command("index", "desktop")
    assert get_captions()["photos/red.bmp"] == "my logo"


def test_index_interrupted_after_first_move_loses_no_shots(run_command, photos, computed_names):
    Path("photos/trip").rename("photos/vacation")
    Path("photos/red.bmp").rename("photos/logo.bmp")
    with Library() as library:
        next(Indexer(library.index, video2text.load(), "photos").update_index())
    run_command("index", "photos")
    assert (computed_names, len(search_paths())) == ([], 3)


def test_index_shares_results_between_copies(run_command, photos, computed_names):
    shutil.copy("photos/red.bmp", "photos/copy.bmp")
    shutil.copy(write_image("photos/new-1.png", shape="circle"), "photos/new-2.png")
    run_command("index", "photos")
    captions = get_captions()
    assert (computed_names, len(captions)) == (["new-1.png"], 6)
    assert captions["photos/copy.bmp"] == captions["photos/red.bmp"] == "my logo"


def test_index_gives_replacement_no_results_of_old_file(run_command, photos):
    mtime_ns = Path("photos/red.bmp").stat().st_mtime_ns
    set_mtime(write_image("photos/red.bmp", "blue", "circle"), mtime_ns)  # the same size and modification time
    run_command("index", "photos")
    assert "blue" in get_captions()["photos/red.bmp"]
    write_image("photos/restored.bmp", "red")
    run_command("index", "photos")
    assert get_captions()["photos/restored.bmp"] == "my logo"


def test_index_continues_after_bad_file_and_counts_skipped_files(run_command, photos):
    Path("photos/green.bmp").write_text("no longer an image")
    Path("photos/app.ts").write_text("export const a = 1;")
    Path("photos/song.mp3").write_bytes(b"ID3")
    write_image("photos/z.png", shape="circle")
    status, _, stderr = run_command("index", "photos")
    assert (status, "green.bmp: not a video" in stderr) == (1, True)
    assert stderr.splitlines()[-1] == "1 indexed, 2 unchanged, 0 removed, 1 failed, 2 skipped (1 audio)"
    assert search_paths() == ["photos/red.bmp", "photos/trip/blue.bmp", "photos/z.png"]


def test_index_keeps_adjacent_shots_with_equal_captions(run_command):
    first, second = (np.repeat(draw_moving_shape()[position][None], 20, axis=0) for position in (0, -1))
    run_command("index", write_video("cut.mp4", [*first, *second]))
    (_, first_start, first_caption), (_, second_start, second_caption) = search_all()
    assert (first_start, second_start, first_caption) == (0, 2, second_caption)


@pytest.mark.slow
def test_index_stops_on_sigint_during_long_video():
    write_image("media/a.png")
    write_many_shot_video("media/b.mp4")
    process = start_process("index", "media")
    wait_until(lambda: Path("video_index/index.sqlite").exists() and list_indexed_paths())
    process.send_signal(signal.SIGINT)
    start_time = time.monotonic()
    assert wait_for_process(process)[0] == 130
    assert time.monotonic() - start_time < 2
    assert list_indexed_paths() == ["media/a.png"]
