"""One more process of `openworld run --processes N`. Its parent sends it the job, and shows its log."""

import logging
import os
import socket
import sys
from threading import Thread

from openworld.flows.system.tuning import tuned_process
from openworld.schemas.errors import OpenworldError


def main() -> None:
    Thread(target=_end_with_parent, daemon=True).start()
    with tuned_process():
        try:
            _assist()
        except OpenworldError:  # the parent has been told, and says it once
            raise SystemExit(1) from None
        os._exit(0)  # the parent is waiting, and Python would take a while to free the model and the contexts


def _assist() -> None:
    # These are slow, so they come after the watch on the parent has begun.
    from openworld.flows.runtime.cluster.link import Job, Link, Log
    from openworld.flows.runtime.runner import assist

    class ToParent(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            link.send(Log(record.levelno, record.getMessage()))

    link = Link(socket.socket(fileno=int(sys.argv[1])), "process 0", None)  # it may be upgrading the state
    job = link.expect(Job)
    link.set_timeout(job.config.cluster.wait_seconds)
    logging.getLogger("openworld").setLevel(job.log_level)
    logging.getLogger("openworld").addHandler(ToParent())
    assist(job, link)


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    main()
