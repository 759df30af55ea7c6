"""The job under Bytewax's own launcher.

    OPENWORLD_SOURCES=outcomes.jsonl python -m bytewax.run openworld.job:flow
    python -m bytewax.run "openworld.job:flow('outcomes.jsonl', state='.openworld')"

docs/reference/cli.md lists the arguments and variables.
"""

import math
import os
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NoReturn

from bytewax.dataflow import Dataflow
from bytewax.run import _parse_args

from openworld.configuration import TRUTH, load_config, state_folder
from openworld.console import configure_log, running_a_command
from openworld.flows.kafka.address import split_list
from openworld.flows.state.folder import Manifest, read_manifest
from openworld.schemas.config import Config
from openworld.schemas.errors import UsageError


def flow(
    *sources: str, state: str | None = None, config: str | None = None, follow: bool | None = None
) -> Dataflow:
    """Hold the state until the launcher has run the flow, and return its flow."""
    if getattr(sys.modules["__main__"].__spec__, "name", None) != "bytewax.run":
        raise UsageError("openworld.job:flow starts only under `python -m bytewax.run`")
    with ExitStack() as held:
        held.enter_context(running_a_command())
        settings, folder = load_config(config or None), state_folder(state)
        configure_log(settings.log)
        sources = sources or tuple(split_list(os.environ.get("OPENWORLD_SOURCES", ""), os.pathsep))
        if not sources:
            raise UsageError("no source: set OPENWORLD_SOURCES, or start \"openworld.job:flow('FILE')\"")
        arguments = _parse_args()  # type: ignore[no-untyped-call]
        if arguments.addresses or settings.cluster.processes > 1 or len(settings.cluster.peers) > 1:
            raise UsageError("start a cluster with `openworld run`, which has its processes recover together")
        if (partitions := arguments.recovery_directory) is None:
            _restart_with_recovery(folder, settings)

        from openworld.flows.runtime.runner import prepare_run

        follow = _follow_variable() if follow is None else follow
        run = held.enter_context(prepare_run(sources, folder, settings, follow=follow, partitions=partitions))
        _finish_after_launch(held.pop_all())
    return run.flow


def _restart_with_recovery(state: Path, config: Config) -> NoReturn:
    """Without its snapshots the flow would start empty, and rewind the store to nothing."""
    defaults = {
        "BYTEWAX_SNAPSHOT_INTERVAL": str(math.ceil(config.recovery.snapshot_seconds)),
        "BYTEWAX_RECOVERY_BACKUP_INTERVAL": "0",
    }
    partitions = state / (read_manifest(state) or Manifest()).recovery
    environment = {**defaults, **os.environ, "BYTEWAX_RECOVERY_DIRECTORY": str(partitions)}
    os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], environment)


def _finish_after_launch(held: ExitStack) -> None:
    """The launcher has no hook for the end of a flow, so the call with which it runs one is wrapped.

    `atexit` is too late: by then libraries may fail to import or to start a thread, and an error
    no longer sets the exit status.
    """
    launcher = vars(sys.modules["__main__"])
    launch = launcher["cli_main"]

    def launch_and_finish(**arguments: Any) -> None:
        with held:  # an error leaves the run unfinished
            launch(**arguments)

    launcher["cli_main"] = launch_and_finish


def _follow_variable() -> bool:
    value = os.environ.get("OPENWORLD_FOLLOW", "").lower() or "false"
    if value not in TRUTH:
        raise UsageError(f"OPENWORLD_FOLLOW must be true or false, not {value!r}")
    return TRUTH[value]
