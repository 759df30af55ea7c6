"""Starting the group of processes that the settings ask for, with its recovery partitions ready to resume."""

import logging
import pickle
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from openworld.flows.embedding import choose_pipeline
from openworld.flows.runtime.cluster.discovery import check_settings, meet_peers, shared_settings
from openworld.flows.runtime.cluster.group import Job, ProcessGroup
from openworld.flows.runtime.cluster.link import Hello, Link
from openworld.flows.runtime.cluster.placement import place_partitions
from openworld.flows.runtime.recovery import Partitions
from openworld.flows.runtime.state_setup import check_state, create_state, upgrade_folder
from openworld.flows.state.folder import Manifest, held_for_run, make_private, read_manifest, write_manifest
from openworld.flows.system.disk import attempt
from openworld.flows.system.tuning import handling_signals, usable_cores
from openworld.schemas.config import ClusterConfig, Config
from openworld.schemas.errors import OpenworldError, UsageError

_LOOPBACK = "127.0.0.1"
_EXIT_SECONDS = 10  # for a child to end by itself


@contextmanager
def start_group(job: Job) -> Iterator[tuple[ProcessGroup, Manifest]]:
    """Hold the state folder, creating it if need be, and join the others."""
    state, config, cluster = job.state, job.config, job.config.cluster
    check_settings(cluster)
    peers = cluster.peers if len(cluster.peers) > 1 else ()
    if peers and not config.store.url:
        raise UsageError("processes with their own state folders need one store: set store.url to PostgreSQL")
    group = ProcessGroup(cluster.process_id or 0, peers, cluster.wait_seconds)
    with held_for_run(state) as lock, ExitStack() as children, group.reporting_failure():
        # The children come first, since their imports take a while.
        group.links = [_start_child(index, cluster, lock, children) for index in range(1, cluster.processes)]
        upgrade_folder(state, config)
        # A container's first process ignores a signal that it has no handler for.
        with handling_signals(signal.default_int_handler, signal.SIGTERM):
            found = _leaders_manifest(job) if group.leads else _followers_manifest(state)
            own = Partitions(state, manifest := found or Manifest())
            if peers:
                keepers = job.rescale_to or cluster.keepers
                hello = Hello(group.process_id, shared_settings(job), found, own.survey(), keepers)
                manifest = place_partitions(meet_peers(group, cluster, hello), own, group)
            elif manifest.is_whole:
                own.rewind(own.survey())
            else:
                raise UsageError(
                    f"the state in {state} is spread over {manifest.keepers} processes: "
                    "start them all with --peers, or first run `openworld rescale 1` on each"
                )
            if cluster.processes > 1:
                _brief_children(group, job, manifest)
        yield group, manifest


def share_cores(config: Config) -> Config:
    """Left to choose, each process's model would take every core."""
    if config.cluster.processes == 1 or config.embedding.threads:
        return config
    threads = max(1, usable_cores() // config.cluster.processes)
    return replace(config, embedding=replace(config.embedding, threads=threads))


def _leaders_manifest(job: Job) -> Manifest:
    state, manifest = job.state, read_manifest(job.state)
    if job.rescale_to and not manifest:
        raise OpenworldError(f"there is no state in {state}: name its folder with --state")
    manifest = manifest or create_state(state, job.config, job.recovery)
    if not manifest.leads:
        raise UsageError(f"{state} belongs to a peer of process 0: give --process-id and --peers")
    if job.recovery and job.recovery.resolve() != (used := state / manifest.recovery).resolve():
        raise UsageError(f"the state in {state} recovers from {used}, not from {job.recovery}")
    if not job.rescale_to and (checked := check_state(state, manifest, job.config)) != manifest:
        write_manifest(state, manifest := checked)
    return manifest


def _followers_manifest(state: Path) -> Manifest | None:
    if (manifest := read_manifest(state)) and manifest.leads:
        raise UsageError(f"{state} is the state folder of a process 0: give this process its own")
    with attempt("create", folder := state / Manifest().recovery):
        folder.mkdir(exist_ok=True)
    if manifest is None:
        make_private(state)
    return manifest


def _brief_children(group: ProcessGroup, job: Job, manifest: Manifest) -> None:
    """Send each child what `runner.run_child` reads."""
    choose_pipeline(job.config.embedding, manifest.pipeline)  # refuse here, and not in each child
    with ExitStack() as stack:
        for _ in range(job.config.cluster.processes):
            port = stack.enter_context(socket.create_server((_LOOPBACK, 0))).getsockname()[1]
            group.addresses.append(f"{_LOOPBACK}:{port}")
    log_level = logging.getLogger("openworld").getEffectiveLevel()
    for index, link in enumerate(group.links, 1):
        link.send(pickle.dumps((index, group.addresses, job, manifest, log_level)))


def _start_child(index: int, cluster: ClusterConfig, lock: int, stack: ExitStack) -> Link:
    """It shares the state folder and its lock, so no other run can start until the last child has ended."""
    ours, theirs = socket.socketpair()
    with theirs:
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", "openworld.flows.runtime.child_process", str(theirs.fileno())],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            pass_fds=(theirs.fileno(), lock),
            process_group=0,  # Ctrl-C reaches the parent alone, which tells the rest
        )
    stack.callback(_reap, child)
    return Link(ours, f"process {index}", cluster.wait_seconds)


def _reap(child: "subprocess.Popen[bytes]") -> None:
    with child:
        with suppress(subprocess.TimeoutExpired):
            child.wait(_EXIT_SECONDS)
        child.kill()
