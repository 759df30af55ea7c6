"""Running a flow on Bytewax as a command should: stopping cleanly, and failing in one line."""

import atexit
import io
import logging
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import AbstractContextManager, contextmanager
from datetime import timedelta
from functools import partial
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, cast

import msgspec
from bytewax.dataflow import Dataflow
from bytewax.errors import BytewaxRuntimeError
from bytewax.recovery import InconsistentPartitionsError, RecoveryConfig
from bytewax.testing import cluster_main, run_main

from openworld.flows.state.folder import damaged
from openworld.flows.system.tuning import handling_signals, wake_seldom
from openworld.flows.system.waiting import in_background
from openworld.operators.state.snapshots import DamagedSnapshotError
from openworld.schemas.errors import OpenworldError

if TYPE_CHECKING:
    from openworld.flows.runtime.cluster.group import ProcessGroup

_log = logging.getLogger("openworld")

_STDOUT, _STDERR = 1, 2
_POLL_SECONDS = 0.1  # how soon another process's failure is noticed
_GRACE_SECONDS = 2  # after a failure: for its cause to arrive, and for the worker to end by itself
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
# A panic carries only text. These are the names that Bytewax's SQLite driver gives to its errors.
_WRITE_FAULTS = {
    "DiskFull": "the disk is full",
    "SystemIoFailure": "disk I/O error. Is the disk full?",
    "ReadOnly": "it is read-only",
    "CannotOpen": "a recovery partition cannot be opened. Is the disk full, or read-only?",
}
_DAMAGE = ("DatabaseCorrupt", "NotADatabase")
_UNDECODABLE = (pickle.UnpicklingError, EOFError, msgspec.DecodeError)  # a bad record never gets this far


def execute(flow: Dataflow, group: "ProcessGroup", state: Path, partitions: Path, epoch: timedelta) -> None:
    """Run this process's share of `flow`, from its last snapshot to the end of its input."""
    with engine_errors(state):
        options = {"epoch_interval": epoch, "recovery_config": RecoveryConfig(partitions)}  # type: ignore[no-untyped-call]
        if group.addresses:
            _log.info("Process %d of %d is running.", group.process_id, len(group.addresses))
            work = partial(cluster_main, flow, group.addresses, group.process_id, **options)
            _run_in_cluster(work, group, state)
            return
        # Once a process has run a cluster, Bytewax prints each step's exception there before it raises it.
        before, sys.excepthook = sys.excepthook, lambda *_: None
        try:
            run_main(flow, **options)  # type: ignore[no-untyped-call]
        finally:
            sys.excepthook = before


def _run_in_cluster(work: Callable[[], None], group: "ProcessGroup", state: Path) -> None:
    # Bytewax reports each attempt to connect on stdout, where results belong.
    with _native_muted(_STDOUT, sys.__stdout__), _step_errors() as errors:
        if not (raised := _supervise(work, group)):
            return
        # Bytewax's network threads outlive a failure, and abort an interpreter that is shutting down.
        atexit.register(os._exit, 1)
        error = errors[0] if errors else group.failure(_GRACE_SECONDS) or raised
        if type(error).__name__ == "PanicException" and not _explain(error, state):
            raise OpenworldError(
                f"Bytewax stopped without a cause. Check the network, and that {state} has room"
            )
        raise error


def _supervise(work: Callable[[], None], group: "ProcessGroup") -> BaseException | None:
    """Return what `work` raises. Bytewax would wait for a lost peer for ever, so that ends the process."""
    wake_seldom()
    worker = in_background(work)
    failure, deadline = None, time.monotonic() + group.wait_seconds
    while not wait([worker], _POLL_SECONDS).done and not failure:
        failure = group.failure()
        if not (group.leads or group.is_connected) and time.monotonic() > deadline:
            earlier = ", ".join(group.addresses[: group.process_id])
            failure = OpenworldError(f"process {group.process_id} cannot connect to all of {earlier}")
    if failure:
        group.report(failure)
    if not wait([worker], _GRACE_SECONDS).done:  # nothing can interrupt it, or may be closed under it
        _log.error("%s", failure)
        os._exit(1)
    return worker.exception()


@contextmanager
def _step_errors() -> Iterator[list[BaseException]]:
    """Collect the exceptions of steps. In a cluster, Bytewax raises a panic of its network in their place."""
    errors: list[BaseException] = []

    def note(error: BytewaxRuntimeError, *arguments: object) -> None:
        RuntimeError.__init__(error, *arguments)
        errors.append(error)  # Bytewax wraps each in one of these, and sets its cause

    def note_panic(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        if threading.current_thread() is threading.main_thread():  # a bug that nothing caught
            before(kind, error, trace)
        elif _explain(error, Path()):  # such as a full disk
            errors.append(error)
        else:  # most only follow from a lost peer
            _log.debug("%s", error)

    before, sys.excepthook = sys.excepthook, note_panic  # Bytewax prints its panics through this
    BytewaxRuntimeError.__init__ = note  # type: ignore[method-assign, assignment]
    try:
        yield errors
    finally:
        del BytewaxRuntimeError.__init__
    sys.excepthook = before  # not after a failure, which may cause more panics


def stopping_on_signals(stop: threading.Event) -> AbstractContextManager[None]:
    """Make SIGINT and SIGTERM set `stop`, so that the open epoch is saved. A second signal kills."""

    def request_stop(*_: object) -> None:
        stop.set()
        for number in _STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)

    return handling_signals(request_stop, *_STOP_SIGNALS)


@contextmanager
def engine_errors(state: Path) -> Iterator[None]:
    """Raise what went wrong inside Bytewax as an `OpenworldError`. A bug keeps its traceback."""
    try:
        with _native_muted(_STDERR, sys.__stderr__):
            yield
    except BaseException as error:  # a Rust panic is no `Exception`
        explained = _explain(error, state)
        if explained is None or explained is error:
            raise
        raise explained from None


def _explain(error: BaseException | None, state: Path) -> OpenworldError | None:
    while error is not None:
        if isinstance(error, DamagedSnapshotError):
            return damaged(state, str(error))
        if isinstance(error, OpenworldError):
            return error
        if isinstance(error, InconsistentPartitionsError):
            return damaged(state, "its recovery partitions are of different ages")
        if isinstance(error, _UNDECODABLE) or any(name in str(error) for name in _DAMAGE):
            return damaged(state, "a snapshot cannot be read")
        for name, cause in _WRITE_FAULTS.items():
            if f"code: {name}" in str(error):
                return OpenworldError(f"cannot write to the state folder {state}: {cause}")
        error = error.__cause__
    return None


@contextmanager
def _native_muted(descriptor: int, stream: io.TextIOWrapper | None) -> Iterator[None]:
    """Hide what Rust prints, such as a report of every exception in a step, unless logging is at DEBUG.

    Rust writes straight to the descriptor. Python's own stream, which log handlers and progress
    bars already hold, is pointed at a copy of it meanwhile.
    """
    if stream is None or (descriptor == _STDERR and _log.isEnabledFor(logging.DEBUG)):
        yield
        return
    python_file = cast(io.FileIO, getattr(stream.buffer, "raw", stream.buffer))
    copy = os.dup(descriptor)
    io.FileIO.__init__(python_file, copy, "w", closefd=False)
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), descriptor)
    try:
        yield
    finally:
        os.dup2(copy, descriptor)
        io.FileIO.__init__(python_file, descriptor, "w", closefd=False)
        os.close(copy)
