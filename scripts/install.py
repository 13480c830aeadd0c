"""Install video2text into ./.venv with the Python version that it requires, whichever version runs this script.

    python3 scripts/install.py          the package
    python3 scripts/install.py test     with extras from setup.cfg, such as speech, ocr, gpu, all and test

uv, which is installed into a temporary directory, finds that Python on this machine or downloads it.
"""

import argparse
import os
import platform
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def is_installed(venv: Path, distribution_name: str) -> bool:
    return any(venv.glob(f"lib/python*/site-packages/{distribution_name}-*.dist-info"))


def should_use_tensorflow_cpu(venv: Path, extras: list[str]) -> bool:
    """Return True to install tensorflow-cpu in place of tensorflow, which saves 0.7 GB.

    setup.cfg cannot express this: an extra can only add requirements, and the two distributions install the same
    files. Only on x86-64 Linux is tensorflow a CUDA build. An environment that already has it keeps it.
    """
    has_cuda_build = sys.platform == "linux" and platform.machine() == "x86_64"
    return has_cuda_build and "gpu" not in extras and not is_installed(venv, "tensorflow")


def get_tensorflow_cpu_requirement() -> str:
    """Return tensorflow-cpu with the version specifier that setup.cfg gives for tensorflow."""
    [specifier] = re.findall(r"^ +tensorflow([<>=].*)$", (ROOT / "setup.cfg").read_text("utf-8"), re.MULTILINE)
    return f"tensorflow-cpu{specifier}"


def run_module(tools_directory: str, *arguments: object) -> None:
    # Like pip, trust the system's certificates.
    environment = {"UV_SYSTEM_CERTS": "1", **os.environ, "PYTHONPATH": tools_directory}
    if exit_status := subprocess.call([sys.executable, "-m", *map(str, arguments)], cwd=ROOT, env=environment):
        raise SystemExit(exit_status)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("extras", nargs="*")
    parser.add_argument("--venv", type=Path, default=ROOT / ".venv", help="default: .venv in the project")
    args = parser.parse_args()
    venv, python_version = args.venv.resolve(), (ROOT / ".python-version").read_text().strip()
    extras = [extra.strip().lower() for argument in args.extras for extra in argument.split(",")]
    requirements: list[object] = ["--editable", f".[{','.join(extras)}]" if extras else "."]
    with tempfile.TemporaryDirectory() as tools_directory:
        run_module(tools_directory, "pip", "install", "--quiet", "--target", tools_directory, "uv")
        run_module(
            tools_directory, "uv", "venv", "--quiet", "--seed", "--allow-existing", "--python", python_version, venv
        )
        if should_use_tensorflow_cpu(venv, extras):
            excludes_path = Path(tools_directory, "excludes.txt")
            excludes_path.write_text("tensorflow\n")
            requirements += ["--excludes", excludes_path, get_tensorflow_cpu_requirement()]
        elif is_installed(venv, "tensorflow_cpu"):
            # Uninstalling it deletes files that tensorflow shares, so tensorflow must be installed afresh.
            run_module(tools_directory, "uv", "pip", "uninstall", "--python", venv, "tensorflow-cpu")
            requirements += ["--reinstall-package", "tensorflow"]
        run_module(tools_directory, "uv", "pip", "install", "--compile-bytecode", "--python", venv, *requirements)
    venv_python = venv / ("Scripts" if os.name == "nt" else "bin") / "python"
    subprocess.check_call([venv_python, "-m", "compileall", "-q", ROOT / "video2text"])


if __name__ == "__main__":
    main()
