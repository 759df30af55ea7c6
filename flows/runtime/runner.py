"""What the command line asks of the engine: read some sources, apply the queued commands, or rescale."""

import logging
import pickle
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import filterfalse
from pathlib import Path

from msgspec.structs import replace

from openworld.flows.counters import Counters, add_up
from openworld.flows.formats.layouts import check_options
from openworld.flows.kafka.address import is_kafka, source_addresses
from openworld.flows.monitoring import Monitor
from openworld.flows.runtime.cluster.group import Job, ProcessGroup
from openworld.flows.runtime.cluster.link import Call, Link
from openworld.flows.runtime.cluster.startup import share_cores, start_group
from openworld.flows.runtime.recovery import Partitions
from openworld.flows.runtime.state_setup import erase_if_due, upgrade_folder
from openworld.flows.runtime.wiring import Execution, prepare
from openworld.flows.sinks.dossiers.updater import dossier_folders
from openworld.flows.sinks.events import event_files
from openworld.flows.sources.listing import Listing
from openworld.flows.state.folder import held_for_triage, read_manifest
from openworld.schemas.config import Config
from openworld.schemas.errors import OpenworldError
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
        with prepare_run(sources, state, config, format, follow, on_progress) as execution:
            summary = execution.execute()
        # A restart skips what this run has read, and finds the same scores waiting.
        anew = replace(summary, skipped=0, skipped_rejects=0)
        total = add_up([replace(total, waiting_scores=0), anew]) if total else summary
        if summary.stopped or execution.stop.final or not execution.stop.is_set():  # else a topic has grown
            erase_if_due(state, config)
            return total


@contextmanager
def prepare_run(
    sources: Sequence[str],
    state: Path,
    config: Config,
    format: str | None = None,
    follow: bool = False,
    on_progress: Callable[[Progress], None] | None = None,
    partitions: Path | None = None,
) -> Iterator[Execution]:
    """Hold the state, creating it if need be. `partitions` puts new state's recovery files elsewhere."""
    check_options(config, format)
    job = Job(state, share_cores(config), source_addresses(sources), format, follow, partitions)
    own = [state, *event_files(config.sinks), *dossier_folders(config), *filter(None, [partitions])]
    paths = [] if config.cluster.process_id else list(filterfalse(is_kafka, sources))
    listing = Listing(paths, leave_out=own)
    listing.check()
    monitor = Monitor(config, Counters(on_progress))
    with monitor.serving(), start_group(job) as started, prepare(job, *started, monitor, listing) as ready:
        yield ready


def run_child(descriptor: int) -> int:
    """Do a child process's share of a run. Its parent is on this socket. Return the exit status."""

    class ToParent(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            parent.send(Call("log", (record.levelno, record.getMessage())))

    parent = Link(socket.socket(fileno=descriptor), "process 0", None)  # it may be upgrading the state
    try:
        index, addresses, job, manifest, log_level = pickle.loads(parent.expect(bytes))
        logging.getLogger("openworld").setLevel(log_level)
        logging.getLogger("openworld").addHandler(ToParent())
        group = ProcessGroup(index, addresses, job.config.cluster.wait_seconds)
        group.links, monitor = [parent], Monitor(job.config, Counters(), index)
        with (
            group.reporting_failure(),
            monitor.serving(),
            prepare(job, group, manifest, monitor, Listing(())) as execution,
        ):
            execution.execute()
    except OpenworldError:  # the parent has been told, and says it once
        return 1
    return 0


def apply_commands(state: Path, config: Config) -> bool:
    """Apply the queue, with no model loaded. Returns False beside a run, or without the whole state."""
    if read_manifest(state) is None:
        return False
    with held_for_triage(state) as held:
        manifest = read_manifest(state)  # a run may have changed it meanwhile
        if not (held and manifest and manifest.is_whole):
            return False
        upgrade_folder(state, config)
        partitions = Partitions(state, manifest)
        partitions.rewind(partitions.survey())
        job, monitor = Job(state, config), Monitor(config, Counters())
        with prepare(job, ProcessGroup(), manifest, monitor, None) as execution:
            execution.execute()
    erase_if_due(state, config)
    return True


def rescale(state: Path, config: Config, count: int) -> None:
    """With all of this cluster's processes, move the recovery partitions to the first `count` of them."""
    config = replace(config, cluster=replace(config.cluster, processes=1))
    with start_group(Job(state, config, rescale_to=count)):
        pass  # starting the group moves them
