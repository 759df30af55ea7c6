"""The job that the server runs. It is a child process, so that detection never holds up an answer."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from threading import Thread

from openworld.console import configure_log, running_a_command
from openworld.schemas.base import Value
from openworld.schemas.config import Config
from openworld.schemas.errors import OpenworldError, UsageError


class Job(Value, frozen=True):
    state: Path
    config: Config
    sources: tuple[str, ...] = ()
    format: str | None = None
    triage: bool = False  # apply the queued commands, and read nothing


@contextmanager
def in_child(job: Job) -> Iterator[subprocess.Popen[bytes]]:
    """Run the job for the length of the block, then stop it and raise the error that it sent, if any."""
    ours, theirs = Pipe()
    with ours:
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
                stdin=None if "-" in job.sources else subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C reaches the server alone, which first stops taking requests
            )
        try:
            with suppress(ConnectionError):
                ours.send(job)
            yield process
        finally:
            process.terminate()
            with suppress(EOFError, ConnectionError):  # the pipe closes as the child ends
                error = ours.recv()
                process.wait()
                raise error
            status = process.wait()
    if status not in (0, -signal.SIGTERM):  # the signal may come before the run handles it, or after
        raise OpenworldError(f"the job ended with status {status}")


@running_a_command()
def _work(server: Connection) -> None:
    """The child's side of `in_child`."""
    from openworld.flows.runtime import runner  # here, so that the server loads no engine

    def stop_with_server() -> None:
        server.poll(None)  # nothing more is sent, so this returns when the server is gone
        os.kill(os.getpid(), signal.SIGTERM)

    job: Job = server.recv()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # until the run sets its own
    configure_log(job.config.log)
    try:
        if job.triage:
            runner.apply_commands(job.state, job.config)
        else:
            Thread(target=stop_with_server, daemon=True).start()
            runner.run(job.sources, state=job.state, config=job.config, format=job.format, follow=True)
    except KeyboardInterrupt:
        pass  # stopped before it had read anything
    except (OpenworldError, OSError) as error:
        # Wrong settings are not the fault of a request that sends a command.
        kind = UsageError if isinstance(error, UsageError) and not job.triage else OpenworldError
        server.send(kind(str(error)))
        raise SystemExit(1) from None


if __name__ == "__main__":
    _work(Connection(int(sys.argv[1])))
