"""Run a command: parse its arguments, load its model, and convert errors to an exit status."""

import argparse
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from video2text.cli.console import log, log_to_stderr
from video2text.cli.process import configure_process
from video2text.errors import UsageError, Video2TextError
from video2text.runtime.devices import use_device

if TYPE_CHECKING:
    from video2text.captioning.captioner import Captioner
    from video2text.captioning.endpoint import Endpoint

_USAGE_STATUS, _SIGINT_STATUS, _SIGPIPE_STATUS = 2, 130, 141


def create_parser(command: str, description: str | None) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(prog=f"video2text {command}", description=description, suggest_on_error=True)


def execute_command(
    parser: argparse.ArgumentParser, run: Callable[[argparse.Namespace], None], argv: Sequence[str] | None
) -> int:
    """Parse `argv`, and call `run` under the `--device` selection. Logging and stdout are restored afterwards.

    Returns:
        0 on success, 1 if an error was raised or logged, 2 for wrong usage, 130 after Ctrl-C and 141 if stdout closed.
    """
    args = parser.parse_intermixed_args(argv)
    with configure_process(), log_to_stderr() as handler:
        try:
            with use_device(getattr(args, "device", None)):
                run(args)
        except UsageError as error:
            log.error("%s", error)
            return _USAGE_STATUS
        except Video2TextError as error:
            log.error("%s", error)
        except BrokenPipeError:
            return _SIGPIPE_STATUS
        except OSError as error:
            log.error("%s%s", f"{error.filename}: " if error.filename else "", error.strerror or error)
        except KeyboardInterrupt:
            log.info("Stopped. What was finished is kept.")
            return _SIGINT_STATUS
    return int(handler.has_logged_error)


def load_captioner(model: str | None, endpoint: Endpoint | None = None) -> Captioner:
    """Load `model`. Log where frames are sent, or else which model the default is if `model` is None."""
    from video2text.captioning.captioner import load

    captioner = load(model)
    if endpoint:
        log.info("Sending frames to %s at %s", endpoint.model, endpoint.base_url)
    elif model is None:
        log.info("Using %s", "the built-in model" if captioner.name == "builtin" else "./model")
    return captioner
