"""The real flow with no state, no store and no sinks, inside someone else's process.

It changes nothing of that process: no signal handler, no descriptor, no limit on threads or garbage.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache
from itertools import takewhile

import bytewax.operators as op
from bytewax.dataflow import Dataflow, Stream
from bytewax.testing import TestingSource, run_main

from openworld.flows.counters import Counters
from openworld.flows.dataflow import Sinks, Sources, build_flow, read_and_embed
from openworld.flows.embedding import choose_pipelines, load_models
from openworld.flows.embedding.step import Models, load_known_texts
from openworld.flows.sinks.store import FunctionSink
from openworld.flows.sources.memory import Batches, Source, reading
from openworld.flows.sources.spread import Spread
from openworld.operators.comparison.judging import Judge
from openworld.operators.steps import Ending
from openworld.schemas.comparison import Recorded
from openworld.schemas.config import Config
from openworld.schemas.outcome import Reject
from openworld.schemas.records import FilesEnd, FromFiles
from openworld.schemas.summary import Summary
from openworld.schemas.update import Update
from openworld.schemas.work import Work

_BATCH_RECORDS = 256  # as for files in a run
_EPOCH = timedelta(days=365)  # the end of an epoch costs a snapshot, which nothing would read

_models = lru_cache(maxsize=1)(load_models)  # so that the next call finds the model loaded


@dataclass(frozen=True)
class Read:
    """`from_coarse` makes a matrix of the outcomes' `direction`s, as it does of those in a store."""

    outcomes: list[Recorded]
    rejects: list[Reject]
    summary: Summary


def read_outcomes(source: Source, config: Config, format: str | None = None) -> Read:
    """Return what a run on new state would accept and reject of `source`, with no detection."""
    counters, judge, flow, run = Counters(), Judge(config.failure), Dataflow("read"), _Run(config)
    with reading(source, config, format) as batches:
        sources = run.sources(batches)
        embedded, unused = read_and_embed(flow, sources, run.models, config, counters.count_joined, run.embed)
        op.output("judge", embedded, FunctionSink(judge.take))
        op.output("rejects", unused, FunctionSink(judge.rejects.extend))
        run.execute(flow)
    outcomes = judge.outcomes()
    counters.accepted, counters.repeated = len(outcomes), counters.repeated + judge.repeat_count
    counters.count_rejects(judge.rejects)
    return Read(outcomes, judge.rejects, counters.summary(stopped=False))


def run_in_memory(
    source: Source, config: Config, format: str | None, take: Callable[[list[Update]], None]
) -> tuple[list[Reject], Summary]:
    """Hand the updates to `take`, on another thread, and return the rejects and the counts."""
    counters, rejects, run = Counters(), list[Reject](), _Run(config)

    def take_updates(updates: list[Update]) -> None:
        counters.count_updates(updates)
        take(updates)

    sinks = Sinks(
        FunctionSink(take_updates), FunctionSink(rejects.extend), FunctionSink(len), counters.count_joined
    )
    with reading(source, config, format, Spread(config)) as batches:
        path = config.novelty.known_texts
        known = load_known_texts(path, run.models.embed_as_usual) if path else None
        run.execute(build_flow(run.sources(batches), sinks, run.models, config, known, embedding=run.embed))
    counters.count_rejects(rejects)
    return rejects, counters.summary(stopped=False)


class _Run:
    """Bytewax prints a panic for any exception in a step. So an error ends the input, and is raised later."""

    def __init__(self, config: Config) -> None:
        self.models = Models(choose_pipelines(config.embedding), _models(config.embedding))
        self._errors: list[BaseException] = []

    def sources(self, batches: Batches) -> Sources:
        def records() -> Iterator[FromFiles]:
            with self._keeping_errors():
                for batch in takewhile(lambda _: not self._errors, batches):
                    yield from batch or ()
            if not self._errors:
                yield FilesEnd()

        ending = Ending(exhausted=lambda: not self._errors)
        return Sources(TestingSource(records(), _BATCH_RECORDS), TestingSource([]), ending)

    def embed(self, up: Stream[Work], embed_batch: Callable[[list[Work]], list[Work]]) -> Stream[Work]:
        def embed(batch: list[Work]) -> list[Work]:
            with self._keeping_errors():  # such as a model that cannot be loaded
                return [] if self._errors else embed_batch(batch)
            return []

        return op.flat_map_batch("embed", up, embed)

    def execute(self, flow: Dataflow) -> None:
        """The flow has a thread of its own, so that Ctrl-C does not land in a step."""
        with ThreadPoolExecutor(1) as thread, self._keeping_errors(BaseException):
            thread.submit(run_main, flow, epoch_interval=_EPOCH).result()
        if self._errors:
            raise self._errors[0]

    @contextmanager
    def _keeping_errors(self, kind: type[BaseException] = Exception) -> Iterator[None]:
        try:
            yield
        except kind as error:
            self._errors.append(error)
