"""All that a command writes: results, notes, its log, and its failure. Users' text is never obeyed."""

import atexit
import gc
import json
import logging
import os
import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import NoReturn

import click
import msgspec

from openworld.flows.system.disk import private_files
from openworld.flows.system.tuning import tuned_process
from openworld.schemas.config import LogConfig
from openworld.schemas.errors import OpenworldError, UsageError

# Controls, line separators, marks that reorder a line, and halves of characters.
_HIDDEN = "\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
_NOT_TEXT = re.compile(f"[\x00-\x1f{_HIDDEN}]")
_NOT_TEXT_IN_JSON = re.compile(f"[{_HIDDEN}]")  # JSON escapes the others by itself
_ANSI = {"bold": "1", "dim": "2", "bold red": "1;31"}
_INTERRUPTED = 130  # what a shell reports for Ctrl-C


def printable(text: str) -> str:
    """Spell out every character that a terminal would obey."""
    return _NOT_TEXT.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def print_json(value: object) -> None:
    text = json.dumps(msgspec.to_builtins(value), indent=2, ensure_ascii=False)
    write(_NOT_TEXT_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", text), "utf-8")


def write(text: str, encoding: str | None = None) -> None:
    """Print text that is already safe. Give the `encoding` of a document whose format fixes it."""
    sys.stdout.buffer.write(f"{text}\n".encode(encoding or sys.stdout.encoding, "replace"))
    sys.stdout.buffer.flush()


def say(line: str = "", style: str = "") -> None:
    """Print one line of the result, unbroken, so that a command in it can be copied."""
    line = printable(line).rstrip(" ")
    is_styled = style and sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    write(f"\x1b[{_ANSI[style]}m{line}\x1b[0m" if is_styled else line)


def heading(title: str) -> None:
    say()
    say(title, "bold")


def note(line: str = "") -> None:
    """Print one line beside the result, on stderr."""
    print(printable(line), file=sys.stderr, flush=True)


def note_if_cut(which: str, shown: int, total: int | None) -> None:
    """`total` is None where there may be more, but they have not been counted."""
    if total is None or total > shown:
        note(f"These are the {which} {shown:,}{f' of {total:,}' if total else ''}. For more, raise --limit.")


class _Handler(logging.Handler):
    """Writes lines for a person, or one JSON object a line for a collector."""

    as_json = False

    def format(self, record: logging.LogRecord) -> str:
        level, message = record.levelname.lower(), record.getMessage()
        trace = "".join(traceback.format_exception(*record.exc_info)).rstrip() if record.exc_info else ""
        if not self.as_json:
            label = "" if level == "info" else f"{level.capitalize()}: "
            return "\n".join(map(printable, [label + message, *trace.splitlines()]))
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        time = time.replace("+00:00", "Z")
        line = {"time": time, "level": level, "logger": record.name, "message": message}
        # All ASCII, so no text can end the line or steer a terminal.
        return json.dumps(line | {"traceback": trace} if trace else line)

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # a log that nobody reads must not end the job
            sys.stderr.write(f"{self.format(record)}\n")  # one write, so that processes' lines stay whole
            sys.stderr.flush()


_log, _handler = logging.getLogger("openworld"), _Handler()


def configure_log(settings: LogConfig) -> None:
    _log.setLevel(settings.level.upper())  # ours alone: a library's debugging may show secrets
    _handler.setLevel(settings.level.upper())
    _handler.as_json = settings.format == "json"


@contextmanager
def running_a_command() -> Iterator[None]:
    atexit.register(gc.freeze)  # or Python spends a tenth of a second freeing modules as it exits
    level = _log.level
    configure_log(LogConfig())  # for now, since reading the settings may fail or warn
    logging.root.addHandler(_handler)  # libraries' warnings take the same form as ours
    logging.captureWarnings(True)
    with tuned_process(), private_files():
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
        except KeyboardInterrupt as error:
            _fail(str(error) or "interrupted", _INTERRUPTED)
        except (click.ClickException, click.exceptions.Exit, click.Abort, SystemExit):
            raise
        except BaseException as error:  # a bug. A panic of Bytewax's is no `Exception`
            if not _handler.as_json:
                raise
            _log.exception("unexpected %s", type(error).__name__)
            raise SystemExit(1) from None
        finally:
            logging.captureWarnings(False)
            logging.root.removeHandler(_handler)
            _log.setLevel(level)
            gc.freeze()  # or the collector frees the job, model and all, as its threshold is put back


def _fail(message: str, status: int) -> NoReturn:
    try:
        sys.stdout.flush()
    except OSError:
        discard_stdout()
    _log.error("%s", message)
    raise SystemExit(status)


def discard_stdout() -> None:
    """Python flushes stdout again at exit, and would report the same failure with a traceback."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
