"""What the routes work with, as their argument `service`, and the jobs that it starts."""

import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from heapq import nlargest
from threading import Event, Lock, Thread

from openworld.deployment import Deployment
from openworld.flows.queries.advice import Adviser
from openworld.flows.queries.comparison import Comparer
from openworld.flows.state.folder import is_running, last_saved, read_manifest
from openworld.flows.store import open_store
from openworld.schemas.advice import Question
from openworld.schemas.errors import OpenworldError
from openworld.server.ingest import Ingester
from openworld.server.job import Job, in_child

_WARM_CONTEXTS = 10  # the busiest. Any other takes some milliseconds more at its first question
_PATIENCE_SECONDS = 10  # how long a slow load, such as a download, may hold up a start or a stop
_POLL_SECONDS = 0.2
# A job that was started for the intake stops after this long with nothing to read. A longer wait loads
# the model less often, and a shorter one frees the state folder sooner for `openworld run`.
_IDLE_SECONDS = 15
_STALL_SECONDS = 30
_RETRY_SECONDS = 30  # after such a job has failed

_log = logging.getLogger("openworld")


class Service(Deployment):
    """A deployment that is being served. Its store is created if there is none."""

    def __init__(self, given: Deployment, *, starts_jobs: bool) -> None:
        super().__init__(given.state, given.config, given.flags)
        self.store = self.enter_context(closing(open_store(self.config.store, self.state, create=True)))
        self.ingester, self.comparer = Ingester(self.store, self.config), Comparer()
        self.job_error: str | None = None
        self.sources_stopped = False
        self._starts_jobs = starts_jobs  # while the intake has records
        self._closing, self._triage = Event(), Lock()

    @cached_property
    def adviser(self) -> Adviser:
        return Adviser(self.store, self.config)

    def warm_up(self) -> None:
        """Load what advice needs before anyone asks, since a client gives up sooner than the model loads.

        With an empty store it returns at once, and the model is loaded when outcomes come.
        """
        tried = Event()

        def work() -> None:
            with suppress(OpenworldError):  # a real question meets the same fault, and reports it
                while not (self._closing.is_set() or self._ask_once()):
                    tried.set()
                    self._closing.wait(_POLL_SECONDS)
            tried.set()

        thread = Thread(target=work, name="warm-up", daemon=True)
        thread.start()
        self.callback(thread.join, _PATIENCE_SECONDS)
        self.callback(self._closing.set)
        tried.wait(_PATIENCE_SECONDS)

    def _ask_once(self) -> bool:
        with self.store.reading() as reader:
            contexts = nlargest(_WARM_CONTEXTS, reader.contexts(), key=lambda each: each.outcome_count)
        for each in contexts:
            self.adviser.advise(Question(text="hello", context=dict(each.context)))
        return bool(contexts)

    def stalled_since(self, last_stored: float) -> float | None:
        """An idle job still saves snapshots. One with a backlog may not, but it stores outcomes."""
        manifest = read_manifest(self.state) if is_running(self.state) else None
        saved = last_saved(self.state / manifest.recovery) if manifest else 0
        patience = max(_STALL_SECONDS, 3 * self.config.recovery.snapshot_seconds)
        moved = max(saved, last_stored)
        return moved if saved and time.time() - moved > patience else None

    def starts_on_demand(self) -> bool:
        """False where the store belongs to state that lies elsewhere."""
        return self._starts_jobs and (self._has_whole_state() or not self.store.owner())

    def apply_commands(self) -> None:
        """Apply the queue here, unless a job will or the state is elsewhere."""
        with self._triage:
            if self._has_whole_state() and not self.job_is_running():
                with in_child(Job(self.state, self.config, triage=True)) as child:
                    child.wait()

    @contextmanager
    def supervising(self, first: Job | None, on_failure: Callable[[], None]) -> Iterator[None]:
        """Run `first`, and after it whatever the intake needs, for as long as the block lasts.

        If `first` fails, `on_failure` is called, and its error is raised when the block ends.
        """
        with ThreadPoolExecutor(1, "jobs") as pool:
            supervised = pool.submit(self._supervise, first)
            supervised.add_done_callback(lambda done: on_failure() if done.exception() else None)
            try:
                yield
            finally:
                self._closing.set()
            supervised.result()

    def _supervise(self, first: Job | None) -> None:
        if first:
            self._run(first, idle_seconds=None)
            self.sources_stopped = bool(set(first.sources) - {"-"})  # only a pipe ends by itself
        while self._starts_jobs and not self._closing.wait(_POLL_SECONDS):
            try:
                waiting = self.store.inbox.backlog().records
                if waiting and not self.job_is_running() and self.starts_on_demand():
                    _log.info("Starting a job to read the intake.")
                    self._run(Job(self.state, self.config), _IDLE_SECONDS)
            except (OpenworldError, OSError) as error:
                self.job_error = str(error)
                _log.warning("The intake has no reader: %s. Trying again in %d s.", error, _RETRY_SECONDS)
                self._closing.wait(_RETRY_SECONDS)
                self.job_error = None

    def _run(self, job: Job, idle_seconds: float | None) -> None:
        with in_child(job) as child:
            busy_at = time.monotonic()
            while child.poll() is None and not self._closing.wait(_POLL_SECONDS):
                if idle_seconds is None or self._has_work():
                    busy_at = time.monotonic()
                elif time.monotonic() - busy_at > idle_seconds:
                    break

    def _has_work(self) -> bool:
        """A waiting trace is work, since only a running job can tell that it has gone quiet."""
        with self.store.reading() as reader:
            traces, _ = reader.waiting_counts()
        return bool(traces or self.store.inbox.backlog().records)

    def _has_whole_state(self) -> bool:
        manifest = read_manifest(self.state)
        return bool(manifest and manifest.is_whole)
