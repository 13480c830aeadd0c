from pathlib import Path

import pytest

from video2text.annotations.options import LabelOptions
from video2text.annotations.reader import read_labels


@pytest.fixture(scope="session")
def parse_text():
    """Write text to a file in the working directory, and read it as labels with the given options."""

    def write_and_read(text, name="labels.txt", **options):
        Path(name).write_text(text, "utf-8", newline="")
        return read_labels(Path(name), LabelOptions(**options))

    return write_and_read
