"""What the routes work with. Each takes it as an argument named `service`."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from heapq import nlargest
from threading import Event, Thread

from openworld.deployment import Deployment
from openworld.flows.queries.advice import Adviser
from openworld.flows.queries.comparison import Comparer
from openworld.flows.store import open_store
from openworld.schemas.advice import Question
from openworld.schemas.errors import OpenworldError
from openworld.server.ingest import Ingester
from openworld.server.jobs import Jobs

_WARM_CONTEXTS = 10  # the busiest. Any other takes some milliseconds more at its first question
_POLL_SECONDS = 0.5  # between looks at a store that has no outcome yet
_PATIENCE_SECONDS = 10  # how long a slow load, such as a download, may hold up a start or a stop


class Service(Deployment):
    """A deployment that is being served. Its store is created if there is none."""

    def __init__(self, given: Deployment, *, starts_jobs: bool) -> None:
        super().__init__(given.state, given.config, given.flags)
        self.store = self.enter_context(closing(open_store(self.config.store, self.state, create=True)))
        self.jobs = Jobs(self, on_demand=starts_jobs)
        self.ingester, self.comparer = Ingester(self.store, self.config), Comparer()

    @cached_property
    def adviser(self) -> Adviser:
        return Adviser(self.store, self.config)

    def apply_commands(self) -> None:
        self.jobs.apply_commands()

    @contextmanager
    def warmed_up(self) -> Iterator[None]:
        """Load what advice needs before anyone asks, since a client gives up sooner than the model loads.

        With an empty store the block is entered at once, and the model is loaded when outcomes come.
        """
        tried, stop = Event(), Event()

        def work() -> None:
            with suppress(OpenworldError):  # a real question meets the same fault, and reports it
                while not (stop.is_set() or self._ask_once()):
                    tried.set()
                    stop.wait(_POLL_SECONDS)
            tried.set()

        thread = Thread(target=work, name="warm-up", daemon=True)
        thread.start()
        tried.wait(_PATIENCE_SECONDS)
        try:
            yield
        finally:
            stop.set()
            thread.join(_PATIENCE_SECONDS)

    def _ask_once(self) -> bool:
        with self.store.reading() as reader:
            contexts = nlargest(_WARM_CONTEXTS, reader.contexts(), key=lambda each: each.outcome_count)
        for each in contexts:
            self.adviser.advise(Question(text="hello", context=dict(each.context)))
        return bool(contexts)
