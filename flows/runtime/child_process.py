"""One more process of `openworld run --processes N`. Its parent sends it the job, and shows its log."""

import logging
import os
import socket
import sys
from threading import Thread

_JOB_SECONDS = 60


def main() -> None:
    Thread(target=_end_with_parent, daemon=True).start()  # ahead of the imports, which are slow

    from openworld.flows.runtime import runner
    from openworld.flows.runtime.cluster.link import Job, Link, Log
    from openworld.schemas.errors import OpenworldError

    class ToParent(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            link.send(Log(record.levelno, record.getMessage()))

    link = Link(socket.socket(fileno=int(sys.argv[1])), "process 0", _JOB_SECONDS)
    try:
        job = link.expect(Job)
        link.set_timeout(job.config.cluster.wait_seconds)
        logging.getLogger("openworld").setLevel(job.log_level)
        logging.getLogger("openworld").addHandler(ToParent())
        runner.assist(job, link)
    except OpenworldError:  # the parent has been told, and says it once
        raise SystemExit(1) from None


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    main()
