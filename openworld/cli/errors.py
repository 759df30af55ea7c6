"""Turns every expected failure into one line and an exit status."""

import atexit
import gc
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

import click

from openworld.cli import logs
from openworld.flows.system.disk import private_files
from openworld.flows.system.tuning import tuned_process
from openworld.schemas.errors import OpenworldError, UsageError

_INTERRUPTED = 130  # what a shell reports for Ctrl-C

_log = logging.getLogger("openworld")


class InterruptError(Exception):
    """A signal ended the work early, and cleanly."""


@contextmanager
def running_a_command() -> Iterator[None]:
    atexit.register(gc.freeze)  # or Python spends a tenth of a second freeing modules as it exits
    with tuned_process(), private_files(), logs.logging_to_stderr():
        try:
            yield
            sys.stdout.flush()
        except BrokenPipeError:  # the reader, such as `head`, has all that it wants
            discard_stdout()
        except OpenworldError as error:
            _fail(str(error), 2 if isinstance(error, UsageError) else 1)
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            _fail(f"{place}{error.strerror or error}", 1)
        except (InterruptError, KeyboardInterrupt) as error:
            _fail(str(error) or "interrupted", _INTERRUPTED)
        except (click.ClickException, click.exceptions.Exit, click.Abort, SystemExit):
            raise
        except BaseException as error:  # a bug. A panic of Bytewax's is no `Exception`
            if not logs.is_json():
                raise
            _log.exception("unexpected %s", type(error).__name__)
            raise click.exceptions.Exit(1) from None
        finally:
            gc.freeze()  # or the collector frees the job, model and all, as its threshold is put back


def _fail(message: str, status: int) -> NoReturn:
    try:
        sys.stdout.flush()
    except OSError:
        discard_stdout()
    _log.error("%s", message)
    raise click.exceptions.Exit(status)


def discard_stdout() -> None:
    """Python flushes stdout again at exit, and would report the same failure with a traceback."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
