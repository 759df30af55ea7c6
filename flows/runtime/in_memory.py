"""The real flow with no state, no store and no sinks, inside someone else's process.

It changes nothing of that process: no signal handler, no descriptor, no limit on threads or garbage.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta
from functools import lru_cache
from itertools import takewhile

import bytewax.operators as op
from bytewax.dataflow import Dataflow, Stream
from bytewax.testing import TestingSource, run_main

from openworld.flows.counters import Counters
from openworld.flows.dataflow import FunctionSink, Sinks, Sources, build_flow, read_and_embed
from openworld.flows.embedding import choose_pipelines, load_models
from openworld.flows.embedding.step import Models
from openworld.flows.queries.comparison import compare_outcomes
from openworld.flows.sources.files import Chunks
from openworld.flows.sources.listing import Listing
from openworld.flows.sources.memory import Source, as_paths, reading
from openworld.flows.sources.spread import Spread
from openworld.operators.comparison.judging import Judge
from openworld.operators.steps import Ending
from openworld.schemas.comparison import Comparison, Outcomes
from openworld.schemas.config import Config
from openworld.schemas.errors import OpenworldError
from openworld.schemas.outcome import Reject
from openworld.schemas.records import FilesEnd, FromFiles
from openworld.schemas.summary import Summary
from openworld.schemas.update import Update
from openworld.schemas.work import Work

_BATCH_RECORDS = 256  # as for files in a run
_EPOCH = timedelta(days=365)  # the end of an epoch costs a snapshot, which nothing would read

_models = lru_cache(maxsize=1)(load_models)  # so that the next call finds the model loaded


class NoOutcomesError(OpenworldError):
    """A side with nothing in it must never pass for "no change"."""


def compare_sources(
    before: Source, after: Source, config: Config, format: str | None = None, *, allow_missing: bool = False
) -> Comparison:
    """Each side is read on its own, so they may share ids."""
    Listing(as_paths(after)).check()  # before the work on the other side
    sides, notes = [], []
    for role, source in (("before", before), ("after", after)):
        name, counters = ", ".join(as_paths(source)) or role, Counters()
        judge = judge_outcomes(source, config, format, counters)
        if not (outcomes := judge.outcomes()):
            first = "".join(f": {each.source}:{each.position}: {each.cause}" for each in judge.rejects[:1])
            raise NoOutcomesError(f"no usable record in {name}{first}")
        if repeated := counters.repeated + judge.repeat_count:
            notes.append(f"Records dropped from the {role} side for a repeated id: {repeated:,}.")
        if waiting := counters.waiting_scores:
            notes.append(f"Scores on the {role} side whose outcome is not there: {waiting:,}.")
        sides.append(Outcomes(name, outcomes, len(judge.rejects), repeated))
    return compare_outcomes(sides[0], sides[1], notes, allow_missing=allow_missing)


def judge_outcomes(source: Source, config: Config, format: str | None, counters: Counters) -> Judge:
    """Find what a run on new state would accept and reject of `source`, with no detection."""
    judge, flow, run = Judge(config.failure), Dataflow("read"), _Run(config)
    with reading(source, config, format) as batches:
        sources = run.sources(batches)
        embedded, unused = read_and_embed(flow, sources, run.models, config, counters.count_joined, run.embed)
        op.output("judge", embedded, FunctionSink(judge.take))
        op.output("rejects", unused, FunctionSink(judge.rejects.extend))
        run.execute(flow)
    return judge


def run_in_memory(
    source: Source, config: Config, format: str | None, take: Callable[[list[Update]], None]
) -> tuple[list[Reject], Summary]:
    """Hand the updates to `take`, on another thread, and return the rejects and the counts."""
    counters, rejects, run = Counters(), list[Reject](), _Run(config)
    updates = FunctionSink(counters.count_updates, take)
    sinks = Sinks(updates, FunctionSink(rejects.extend), FunctionSink(), counters.count_joined)
    with reading(source, config, format, Spread(config)) as batches:
        run.execute(build_flow(run.sources(batches), sinks, run.models, config, embedding=run.embed))
    counters.count_rejects(rejects)
    return rejects, counters.summary(stopped=False)


class _Run:
    """Bytewax prints a panic for any exception in a step. So an error ends the input, and is raised later."""

    def __init__(self, config: Config) -> None:
        self.models = Models(choose_pipelines(config.embedding), _models(config.embedding))
        self._errors: list[BaseException] = []

    def sources(self, batches: Chunks) -> Sources:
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
