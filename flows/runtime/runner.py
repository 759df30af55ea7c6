"""What the command line asks of the engine: read some sources, apply the queued commands, or rescale."""

import logging
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from openworld.flows.counters import Counters, add_up
from openworld.flows.monitoring import Monitor
from openworld.flows.runtime.cluster.group import ProcessGroup
from openworld.flows.runtime.cluster.link import Job, Link
from openworld.flows.runtime.cluster.startup import start_group
from openworld.flows.runtime.creation import upgrade_folder
from openworld.flows.runtime.engine import execute, execute_in_cluster
from openworld.flows.runtime.erasure import erase_if_due
from openworld.flows.runtime.wiring import Execution, prepare_run, prepare_share, prepare_triage
from openworld.flows.sources.listing import Listing
from openworld.flows.state.folder import held_for_triage, read_manifest
from openworld.schemas.config import Config
from openworld.schemas.summary import Progress, Summary

_log = logging.getLogger("openworld")


def run(
    sources: Sequence[str],
    *,
    state: Path,
    config: Config,
    format: str | None = None,
    follow: bool = False,
    on_progress: Callable[[Progress], None] | None = None,
) -> Summary:
    """Read `sources` into `state`, to their end or until SIGINT or SIGTERM. The summary is the cluster's."""
    total = None
    while True:
        with prepare_run(
            sources, state=state, config=config, format=format, follow=follow, on_progress=on_progress
        ) as execution:
            summary = _execute(execution, state, config)
        # A restart skips what this run has read, and finds the same scores waiting.
        anew = replace(summary, skipped=0, skipped_rejects=0)
        total = add_up([replace(total, waiting_scores=0), anew]) if total else summary
        stop = execution.group.stop
        if summary.stopped or stop.final or not stop.is_set():  # else a topic has grown
            erase_if_due(state, config)
            return total


def assist(job: Job, parent: Link) -> None:
    """Do a child process's share of its parent's run."""
    cluster = job.config.cluster
    group = ProcessGroup(cluster.process_id or 0, job.addresses, cluster.wait_seconds)
    group.links.append(parent)
    monitor = Monitor(job.config, Counters())
    with group.together(), monitor.serving():
        manifest = read_manifest(job.folder)
        assert manifest, "the parent has written it"
        with prepare_share(job, group, manifest, Listing(()), monitor) as execution:
            _execute(execution, job.folder, job.config)


def apply_commands(state: Path, config: Config) -> bool:
    """Apply the queue, with no model loaded. Returns False beside a run, or without the whole state."""
    manifest = read_manifest(state)
    if manifest is None:
        return False
    with held_for_triage(state) as held:
        manifest = read_manifest(state) or manifest  # a run may have changed it meanwhile
        if not held or not manifest.leads or manifest.keepers > 1:
            return False
        upgrade_folder(state, config)
        with prepare_triage(state, manifest, config) as execution:
            _execute(execution, state, config)
    erase_if_due(state, config)
    return True


def rescale(state: Path, config: Config, count: int) -> None:
    """With all of this cluster's processes, move the recovery partitions to the first `count` of them."""
    cluster = replace(config.cluster, keepers=count, processes=1)
    job = Job([], os.fsencode(state), replace(config, cluster=cluster))
    with start_group(job, {"the count to rescale to": count}, create=None):
        pass  # starting the group moves them


def _execute(execution: Execution, state: Path, config: Config) -> Summary:
    flow, group, counters = execution.flow, execution.group, execution.counters
    recovery, seconds = execution.recovery, config.recovery.snapshot_seconds
    if group.addresses:
        _log.info("Process %d of %d is running.", group.process_id, len(group.addresses))
        place = group.addresses, group.process_id, group.supervise
        execute_in_cluster(flow, *place, state=state, recovery=recovery, snapshot_seconds=seconds)
        _log.info("Process %d embedded %s texts.", group.process_id, f"{counters.embedded:,}")
    else:
        execute(flow, state=state, recovery=recovery, snapshot_seconds=seconds)
    return group.finish(counters.summary(stopped=group.stop.final))
