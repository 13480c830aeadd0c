import json
from pathlib import Path

import pytest


@pytest.fixture
def write_predictions():
    """Write `{path: caption}`, or a list of records, as JSON Lines. Returns the file's path."""

    def write_file(name, predictions):
        if isinstance(predictions, dict):
            predictions = [{"path": path, "caption": caption} for path, caption in predictions.items()]
        Path(name).write_text("".join(json.dumps(record) + "\n" for record in predictions))
        return Path(name)

    return write_file


@pytest.fixture
def labels_path():
    """Three validation clips `a`, `b` and `c`, and the training clip `d`."""
    path = Path("labels.csv")
    path.write_text("file,caption,split\na,a dog runs,val\nb,a cat sits,val\nc,a cow,val\nd,a hen,train\n")
    return path
