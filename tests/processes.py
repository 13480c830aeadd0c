"""Run commands as subprocesses, for behavior that an in-process call cannot show."""

import ctypes
import os
import signal
import socket
import subprocess
import sys
import time

_PR_CAPBSET_DROP, _CAP_DAC_OVERRIDE = 24, 1


def _reset_sigint():
    """A shell starts its background jobs with SIGINT ignored, and their children inherit that."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def start_process(*arguments, module="video2text", env=None, **options):
    options = {
        "stdout": subprocess.PIPE,
        "stderr": subprocess.PIPE,
        "text": True,
        "preexec_fn": _reset_sigint,
    } | options
    return subprocess.Popen(
        [sys.executable, "-m", module, *map(str, arguments)], env=os.environ | (env or {}), **options
    )


def wait_for_process(process):
    """Return the exit status, stdout and stderr. Fail on a traceback."""
    stdout, stderr = process.communicate(timeout=300)
    assert "Traceback" not in (stderr or ""), stderr
    assert "Exception ignored" not in (stderr or ""), stderr
    return process.returncode, stdout, stderr


def run_python(script, **env):
    """Run `script` in a new interpreter, and return its stdout."""
    script = f"import gc; gc.disable()\n{script}\ngc.freeze()"  # collecting TensorFlow's objects takes seconds
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=os.environ | env)
    assert result.returncode == 0, result.stderr
    return result.stdout


def get_unprivileged_options():
    """Return `start_process` options under which file permissions apply, even to root."""
    if os.geteuid() != 0:
        return {}
    return {"preexec_fn": lambda: ctypes.CDLL(None).prctl(_PR_CAPBSET_DROP, _CAP_DAC_OVERRIDE)}


def wait_until(condition, timeout=120):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, f"condition not met within timeout={timeout} s"
        time.sleep(0.02)


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
