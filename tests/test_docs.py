"""The manual agrees with the code: its links, its settings table, its flags and its API names."""

import re
import runpy
from functools import reduce
from pathlib import Path

import pytest

import video2text

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "feature_cache/README.md"])
COMMANDS = sorted(path.stem for path in ROOT.glob("video2text/[a-z]*.py") if "def main(" in path.read_text("utf-8"))


def read_page(name):
    return (ROOT / name).read_text("utf-8")


def list_anchors(page):
    headings = re.findall(r"^#+ (.+)", read_page(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_settings_table_is_current():
    script = runpy.run_path(str(ROOT / "scripts/generate_settings_table.py"))
    assert read_page("docs/settings.md") == script["render_page"](), "run scripts/generate_settings_table.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_relative_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", read_page(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in list_anchors(target), f"{path}#{anchor}"


def test_readme_lists_every_page():
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in read_page("README.md")] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_every_flag_is_documented(command, run_command):
    manual = "".join(map(read_page, ROOT.glob("docs/*.md")))
    flags = set(re.findall(r"^  (--[\w-]+)", run_command(command, "--help")[1], re.MULTILINE))
    assert flags
    assert flags <= set(re.findall(r"--[\w-]+", manual))


def test_python_page_lists_exactly_the_public_api():
    first_cells = re.findall(r"^\| (`.+?) \|", read_page("docs/python.md"), re.MULTILINE)
    names = [name.split(".") for cell in first_cells for name in re.findall(r"`(\w[\w.]*)[^`]*`", cell)]
    assert {name[0] for name in names} == set(video2text.__all__)
    for name in names:
        reduce(getattr, name, video2text)
