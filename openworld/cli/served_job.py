"""The job of `openworld serve`, in a process of its own. `server.jobs` starts it."""

import os
import signal
import sys
from pathlib import Path
from threading import Thread
from typing import BinaryIO

import msgspec

from openworld.cli import logs
from openworld.flows.runtime import runner
from openworld.schemas.errors import OpenworldError, UsageError
from openworld.server.jobs import JobSpec


def main() -> None:
    specs, report = os.fdopen(int(sys.argv[1]), "rb", buffering=0), int(sys.argv[2])
    spec = msgspec.json.decode(specs.readline(), type=JobSpec)
    state, sources = Path(os.fsdecode(spec.state)), list(map(os.fsdecode, spec.sources))
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # until the run sets its own
    try:
        with logs.logging_to_stderr():
            logs.configure(spec.config.log)
            if spec.triage:
                runner.apply_commands(state, spec.config)
            else:
                Thread(target=_stop_with_server, args=[specs], daemon=True).start()
                runner.run(sources, state=state, config=spec.config, format=spec.format, follow=True)
    except KeyboardInterrupt:
        pass  # stopped before it had read anything
    except (OpenworldError, OSError) as error:
        os.write(report, str(error).encode(errors="replace"))
        raise SystemExit(2 if isinstance(error, UsageError) else 1) from None


def _stop_with_server(specs: BinaryIO) -> None:
    """The pipe closes when the server asks for a stop, and also when it is killed."""
    specs.read()
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    main()
