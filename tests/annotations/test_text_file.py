from pathlib import Path

import pytest

from video2text import limits
from video2text.annotations.reader import read_labels
from video2text.errors import LabelError


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_decode_text_rejects_other_encodings(encoding):
    Path("a.csv").write_text("file,caption\na.avi,a café\n", encoding)
    with pytest.raises(LabelError, match="save it as UTF-8"):
        read_labels(Path("a.csv"))


def test_read_bytes_rejects_file_over_size_limit():
    with open("a.csv", "wb") as file:
        file.truncate(limits.MAX_CAPTION_FILE_BYTES + 1)
    with pytest.raises(LabelError, match="over the limit"):
        read_labels(Path("a.csv"))
