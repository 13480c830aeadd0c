import gc
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import video2text  # before any test imports OpenVINO, as it turns telemetry off

settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=60, database=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("fuzz", settings.get_profile("quick"), derandomize=False, max_examples=20_000)
settings.load_profile("quick")

# The tests' models are tiny, so XLA would spend longer optimizing them than running them.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Exclude the imported modules from garbage collection, as one full pass over TensorFlow's takes seconds."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


def pytest_sessionfinish():
    gc.freeze()  # pytest and the interpreter each run several full collections at exit


@pytest.fixture(scope="session")
def data():
    """The public data sets, which are not part of the project."""
    directory = Path(os.environ.get("VIDEO2TEXT_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not directory.is_dir():
        pytest.skip("the public data sets are not here; set VIDEO2TEXT_DATA")
    return directory


@pytest.fixture(scope="session")
def ffmpeg():
    if not shutil.which("ffmpeg"):
        pytest.skip("FFmpeg's command is not installed")
    from footage import run_ffmpeg

    return run_ffmpeg


@pytest.fixture(autouse=True)
def _use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run_command(capsys):
    """Run a command in this process. Returns its exit status, stdout and stderr."""
    from importlib import import_module

    def run(command, *arguments):
        capsys.readouterr()
        try:
            status = import_module(f"video2text.{command}").main(list(map(str, arguments)))
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    """Twelve clips of a moving shape in `videos/`, `labels.csv` beside them, and their EfficientNet `cache/`."""
    from footage import write_shape_dataset
    from video2text import extract

    directory = tmp_path_factory.mktemp("shapes")
    write_shape_dataset(directory)
    assert (
        extract.main([str(directory / "videos"), "--backbone", "efficientnet_b0", "--cache", str(directory / "cache")])
        == 0
    )
    return directory


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    """An `index/` of `media/`: the sample clip, a moving red square and a photo of a page of text."""
    from PIL import Image

    from footage import draw_moving_shape, draw_text_page, write_video
    from video2text.runtime.files import SAMPLE_VIDEO

    directory = tmp_path_factory.mktemp("library")
    write_video(directory / "media" / "square.avi", draw_moving_shape())
    shutil.copy(SAMPLE_VIDEO, directory / "media" / "bird.mp4")
    Image.fromarray(draw_text_page()).save(directory / "media" / "<img src=x onerror=alert(1)>.png")
    with video2text.Library(directory / "index", create=True) as made:
        assert made.add([directory / "media"], "builtin") == []
    return directory
