"""Behavior that all commands share."""

import io
import logging
import sys
from pathlib import Path

import pytest
from PIL import Image

from footage import draw_text_page
from processes import run_python, start_process, wait_for_process
from video2text.__main__ import COMMANDS
from video2text.runtime.files import SAMPLE_VIDEO


@pytest.mark.slow
def test_dependencies_send_no_telemetry(tmp_path, monkeypatch):
    """An audit hook reports and blocks each network call."""
    for name in "OPENVINO_TELEMETRY_OPTOUT", "HF_HUB_DISABLE_TELEMETRY", "CI":
        monkeypatch.delenv(name, raising=False)
    script = """
import sys, time
def block_network(event, arguments):
    if event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.sendto", "urllib.Request"):
        print("tried", event)
        raise OSError("no network")
sys.addaudithook(block_network)
import video2text, video2text.backbones.openvino_runtime
import av, cv2, distributed, flask, h5py, huggingface_hub.constants, keras, matplotlib, nltk, sklearn, tokenizers
time.sleep(0.5)
print(huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY)
"""
    assert run_python(script, HOME=str(tmp_path)) == "True\n"
    assert not (tmp_path / "intel").exists()  # OpenVINO's telemetry client id


def test_help_imports_no_large_library():
    script = f"""
import contextlib, importlib, sys
for command in {list(COMMANDS)}:
    with contextlib.suppress(SystemExit):
        importlib.import_module("video2text." + command).main(["--help"])
print(sorted({{"keras", "openvino", "av", "cv2", "h5py", "sklearn", "flask"}} & set(sys.modules)))
"""
    stdout = run_python(script)
    assert (stdout.count("usage: video2text"), stdout.splitlines()[-1]) == (len(COMMANDS), "[]")
    assert wait_for_process(start_process("predict", SAMPLE_VIDEO, "--beam", 257))[0] == 2


@pytest.mark.parametrize("name", ["predict", "timeline", "live", "extract"])
def test_device_gpu_without_gpu_is_usage_error(name):
    process = start_process(name, SAMPLE_VIDEO, "--device", "gpu", env={"CUDA_VISIBLE_DEVICES": ""})
    status, _, stderr = wait_for_process(process)
    assert (status, "no NVIDIA GPU" in stderr) == (2, True)


def test_command_restores_logging_and_stdout(monkeypatch):
    from video2text import extract

    logger, stdout = logging.getLogger("video2text"), io.TextIOWrapper(io.BytesIO(), "latin-1", "replace")
    monkeypatch.setattr(sys, "stdout", stdout)
    monkeypatch.setattr(logger, "propagate", False)
    monkeypatch.setattr(logger, "level", logging.ERROR)
    assert extract.main(["missing.mp4"]) == 1
    assert (logger.level, logger.propagate, logger.handlers) == (logging.ERROR, False, [])
    assert (stdout.encoding, stdout.errors) == ("latin-1", "replace")


@pytest.mark.parametrize(("script_name", "expected"), [("host.py", "True"), ("video2text", "False")])
def test_converter_import_is_skipped_only_in_command_line_process(script_name, expected):
    script = f"""
__file__ = {script_name!r}
from video2text.cli import command

def run(args):
    import openvino
    print(hasattr(openvino, "convert_model"))
    from openvino.tools.ovc import convert_model

assert command.execute_command(command.create_parser("test", ""), run, []) == 0
"""
    assert run_python(script).strip() == expected


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_full_stdout_gives_one_error():
    with open("/dev/full", "w") as stdout:
        status, _, stderr = wait_for_process(
            start_process("predict", SAMPLE_VIDEO, "--model", "builtin", stdout=stdout)
        )
    assert (status, stderr) == (1, "error: standard output: No space left on device\n")


def test_malformed_exif_prints_no_library_warning():
    Image.fromarray(draw_text_page()).save("a.jpg", exif=b"Exif\0\0II*\0\x08\0\0\0\x09\0")
    status, _, stderr = wait_for_process(start_process("predict", "a.jpg", "--model", "builtin"))
    assert (status, stderr) == (0, "")
