"""Loads what advice needs before anyone asks, since a client gives up sooner than the model loads."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from heapq import nlargest
from threading import Event, Thread

from openworld.schemas.advice import Question
from openworld.schemas.errors import OpenworldError
from openworld.server.service import Service

_CONTEXTS = 10  # the busiest. Any other takes some milliseconds more at its first question
_POLL_SECONDS = 0.5  # between looks at a store that has no outcome yet
_PATIENCE_SECONDS = 10  # how long a slow load, such as a download, may hold up a start or a stop


@contextmanager
def warmed_up(service: Service) -> Iterator[None]:
    """Enter once advice is ready. With an empty store, enter at once and load when outcomes come."""
    tried, stop = Event(), Event()

    def work() -> None:
        with suppress(OpenworldError):  # a real question meets the same fault, and reports it
            while not _ask_once(service):
                tried.set()
                if stop.wait(_POLL_SECONDS):
                    return
        tried.set()

    thread = Thread(target=work, name="warm-up", daemon=True)
    thread.start()
    tried.wait(_PATIENCE_SECONDS)
    try:
        yield
    finally:
        stop.set()
        thread.join(_PATIENCE_SECONDS)


def _ask_once(service: Service) -> bool:
    with service.store.reading() as reader:
        contexts = nlargest(_CONTEXTS, reader.contexts(), key=lambda each: each.outcome_count)
    for each in contexts:
        service.adviser.advise(Question(text="hello", context=dict(each.context)))
    return bool(contexts)
