"""The job of `openworld serve`, in a process of its own. `server.jobs` starts it, and gives it a pipe."""

import os
import signal
import sys
from multiprocessing.connection import Connection
from threading import Thread

from openworld.cli.process import configure_log, running_a_command
from openworld.flows.runtime import runner
from openworld.schemas.errors import OpenworldError, UsageError
from openworld.server.jobs import Job


@running_a_command()
def main(server: Connection) -> None:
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
    main(Connection(int(sys.argv[1])))
