"""The notebooks run from top to bottom on generated data, and use the public API only."""

import os
import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import video2text
from markers import mark_exhaustive_except

NOTEBOOK_DIRECTORY = Path(__file__).parents[1] / "notebooks"
NOTEBOOK_NAMES = sorted(path.name for path in NOTEBOOK_DIRECTORY.glob("*.ipynb"))


def read_notebook(name):
    return nbformat.read(NOTEBOOK_DIRECTORY / name, 4)


@pytest.mark.slow
@pytest.mark.parametrize("name", mark_exhaustive_except(NOTEBOOK_NAMES, NOTEBOOK_NAMES[0]))
def test_notebook_runs_and_plots(name, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(NOTEBOOK_DIRECTORY), prepend=os.pathsep)  # for tiny_data.py
    notebook = NotebookClient(read_notebook(name), timeout=600, shutdown_kernel="immediate").execute()
    assert any("image/png" in output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", []))


@pytest.mark.parametrize("name", NOTEBOOK_NAMES)
def test_notebook_uses_only_public_names(name):
    code = "\n".join(cell.source for cell in read_notebook(name).cells if cell.cell_type == "code")
    assert set(re.findall(r"\bvideo2text\.(\w+)", code)) <= set(video2text.__all__)
    [command_names] = re.findall(r"from video2text import (.+)", code)
    assert set(re.findall(rf"\b(?:{command_names.replace(', ', '|')})\.(\w+)", code)) == {"main"}
