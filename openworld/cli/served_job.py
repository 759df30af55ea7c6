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
from openworld.server.jobs import Order


def main() -> None:
    orders, report = os.fdopen(int(sys.argv[1]), "rb", buffering=0), int(sys.argv[2])
    order = msgspec.json.decode(orders.readline(), type=Order)
    state, sources = Path(os.fsdecode(order.state)), list(map(os.fsdecode, order.sources))
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # until the run sets its own
    try:
        with logs.logging_to_stderr():
            logs.configure(order.config.log)
            if order.triage:
                runner.apply_commands(state, order.config)
            else:
                Thread(target=_stop_with_server, args=[orders], daemon=True).start()
                runner.run(sources, state=state, config=order.config, format=order.format, follow=True)
    except KeyboardInterrupt:
        pass  # stopped before it had read anything
    except (OpenworldError, OSError) as error:
        os.write(report, str(error).encode(errors="replace"))
        raise SystemExit(2 if isinstance(error, UsageError) else 1) from None


def _stop_with_server(orders: BinaryIO) -> None:
    """The pipe closes when the server asks for a stop, and also when it is killed."""
    orders.read()
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    main()
