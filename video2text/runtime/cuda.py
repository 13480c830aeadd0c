"""Detect NVIDIA GPUs and CUDA libraries without importing a Keras backend, which takes seconds."""

import ctypes
import re
import sys

_GPU_INSTALL_COMMAND = "`python3 scripts/install.py gpu` in the video2text checkout"


def has_nvidia_gpu() -> bool:
    """Return True if the NVIDIA driver is installed and reports a GPU that CUDA_VISIBLE_DEVICES does not hide."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return driver.cuInit(0) == 0


def has_cuda_support(backend_name: str) -> bool:
    """Return False if the Keras backend lacks the build or the libraries that it requires to use an NVIDIA GPU."""
    from importlib import metadata

    if backend_name == "jax":
        return bool(metadata.entry_points(group="jax_plugins"))
    if backend_name != "tensorflow":
        return True
    if sys.platform != "linux" or not _is_installed("tensorflow"):  # the CPU build is named tensorflow-cpu
        return False
    cuda_packages = [
        re.split(r"[^\w.-]", requirement)[0]
        for requirement in metadata.requires("tensorflow") or ()
        if "and-cuda" in requirement
    ]
    if cuda_packages and all(map(_is_installed, cuda_packages)):
        return True
    from ctypes.util import find_library

    return all(map(find_library, ("cudnn", "cublas", "cudart")))  # a system-wide or conda installation


def get_setup_instructions(backend_name: str) -> str:
    """Return the step that gives the Keras backend CUDA support."""
    if backend_name != "tensorflow":
        return f"install the CUDA build of {backend_name}"
    if sys.platform == "win32":
        return f"use WSL2, and there run {_GPU_INSTALL_COMMAND}"
    return f"run {_GPU_INSTALL_COMMAND}"


def _is_installed(distribution_name: str) -> bool:
    from importlib import metadata

    return any(metadata.distributions(name=distribution_name))
