"""Check for the optional dependencies of a feature."""

from importlib.util import find_spec

from video2text.errors import UsageError


def require_extra(extra: str, module: str, feature: str) -> None:
    """Raise `UsageError`, with the install command of `extra`, unless `module` is installed. Imports nothing."""
    if find_spec(module) is None:
        raise UsageError(
            f"{feature} requires the package {module}; "
            f'run `python3 scripts/install.py {extra}` or `pip install ".[{extra}]"` in the video2text checkout'
        )
