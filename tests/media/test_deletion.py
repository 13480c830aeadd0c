"""Deleted files and unmounted drives."""

from pathlib import Path

import pytest

from video2text.media.deletion import DeletionDetector, get_device_id, is_missing_from_device
from video2text.media.discovery import discover_files


@pytest.mark.parametrize(
    ("existing", "recorded", "is_same_device", "expected"),
    [
        ("root/a.mp4", "root/a.mp4", True, False),
        ("root/b.mp4", "root/a.mp4", False, True),
        ("root/labels.csv", "root/a.mp4", True, True),
        ("root/not-mounted.txt", "root/a.mp4", False, False),
        ("root/.DS_Store", "root/a.mp4", True, False),
        ("root/drive/.DS_Store", "root/drive/a.mp4", False, False),
        ("root/b.mp4", "root/removed/a.mp4", True, True),
        ("root/b.mp4", "root/drive/a.mp4", False, False),
        ("root/b.mp4", "other/a.mp4", True, False),
    ],
)
def test_is_deleted_requires_evidence_from_listing(existing, recorded, is_same_device, expected):
    Path(existing).parent.mkdir(parents=True)
    Path(existing).touch()
    device_id = get_device_id(Path("root")) if is_same_device else "other"
    assert DeletionDetector("root", discover_files("root")).is_deleted(Path(recorded).resolve(), device_id) == expected


def test_is_missing_from_device_requires_same_file_system():
    device_id, path = get_device_id(Path()), Path("moved/a.mp4").resolve()
    assert [is_missing_from_device(path, candidate) for candidate in (device_id, "other", "")] == [True, False, False]
    assert not is_missing_from_device(Path.cwd(), device_id)
