"""What the command line asks of the engine: read some sources, apply the queued commands, or rescale."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from openworld.flows.counters import Counters, add_up
from openworld.flows.monitoring import Monitor
from openworld.flows.runtime import recovery
from openworld.flows.runtime.cluster.group import ProcessGroup
from openworld.flows.runtime.cluster.link import Job, Link
from openworld.flows.runtime.cluster.startup import start_group
from openworld.flows.runtime.rewinding import erase_if_due
from openworld.flows.runtime.state_setup import upgrade_folder
from openworld.flows.runtime.wiring import prepare, prepare_run
from openworld.flows.sources.listing import Listing
from openworld.flows.state.folder import held_for_triage, read_manifest
from openworld.schemas.config import Config
from openworld.schemas.summary import Progress, Summary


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
            summary = execution.run()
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
        with prepare(job, group, manifest, monitor, Listing(())) as execution:
            execution.run()


def apply_commands(state: Path, config: Config) -> bool:
    """Apply the queue, with no model loaded. Returns False beside a run, or without the whole state."""
    manifest = read_manifest(state)
    if manifest is None:
        return False
    with held_for_triage(state) as held:
        manifest = read_manifest(state) or manifest  # a run may have changed it meanwhile
        if not held or not manifest.is_whole:
            return False
        upgrade_folder(state, config)
        recovery.drop_unfinished_epoch(state, state / manifest.recovery)
        job, monitor = Job([], os.fsencode(state), config), Monitor(config, Counters())
        with prepare(job, ProcessGroup(), manifest, monitor, None) as execution:
            execution.run()
    erase_if_due(state, config)
    return True


def rescale(state: Path, config: Config, count: int) -> None:
    """With all of this cluster's processes, move the recovery partitions to the first `count` of them."""
    cluster = replace(config.cluster, keepers=count, processes=1)
    job = Job([], os.fsencode(state), replace(config, cluster=cluster))
    with start_group(job, {"the count to rescale to": count}, create=None):
        pass  # starting the group moves them
