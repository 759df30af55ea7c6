"""The real flow with no state, no store and no sinks, inside someone else's process.

It changes nothing of that process: no signal handler, no descriptor, no limit on threads or garbage.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import timedelta
from functools import lru_cache
from threading import Event

import bytewax.operators as op
from bytewax.dataflow import Dataflow
from bytewax.inputs import DynamicSource, StatelessSourcePartition
from bytewax.testing import TestingSource, run_main

from openworld.flows.counters import Counters
from openworld.flows.dataflow import Sinks, Sources, build_flow, read_and_embed
from openworld.flows.embedding import choose_pipelines, load_models
from openworld.flows.embedding.background import UNRELATED_TEXTS
from openworld.flows.embedding.step import Models, load_known_texts
from openworld.flows.sinks.store import FunctionSink
from openworld.flows.sources.memory import Batches, Source, reading
from openworld.flows.sources.spread import Spread
from openworld.operators.comparison.judging import Judge
from openworld.operators.steps import Ending
from openworld.schemas.comparison import Recorded
from openworld.schemas.config import Config
from openworld.schemas.errors import OpenworldError
from openworld.schemas.outcome import Outcome, Reject
from openworld.schemas.pipeline import Pipeline
from openworld.schemas.records import FilesEnd, FromFiles, Span
from openworld.schemas.summary import Summary
from openworld.schemas.update import Update
from openworld.schemas.vector import Matrix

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
    counters, judge = Counters(), Judge(config.failure)

    def build(sources: Sources, models: Models) -> Dataflow:
        flow = Dataflow("read")
        embedded, unused = read_and_embed(flow, sources, models, config, counters.count_joined)
        op.output("judge", embedded, FunctionSink(judge.take))
        op.output("rejects", unused, FunctionSink(judge.rejects.extend))
        return flow

    _execute(source, config, format, build)
    outcomes = judge.outcomes()
    counters.accepted, counters.repeated = len(outcomes), counters.repeated + judge.repeat_count
    counters.count_rejects(judge.rejects)
    return Read(outcomes, judge.rejects, counters.summary(stopped=False))


def run_in_memory(
    source: Source, config: Config, format: str | None, take: Callable[[list[Update]], None]
) -> tuple[list[Reject], Summary]:
    """Hand the updates to `take`, on another thread, and return the rejects and the counts."""
    counters = Counters()
    rejects: list[Reject] = []

    def take_updates(updates: list[Update]) -> None:
        counters.count_updates(updates)
        take(updates)

    def build(sources: Sources, models: Models) -> Dataflow:
        known = (
            load_known_texts(path, models.embed_as_usual) if (path := config.novelty.known_texts) else None
        )
        sinks = Sinks(
            FunctionSink(take_updates), FunctionSink(rejects.extend), FunctionSink(len), counters.count_joined
        )
        return build_flow(sources, sinks, models, config, known)

    _execute(source, config, format, build, Spread(config))
    counters.count_rejects(rejects)
    return rejects, counters.summary(stopped=False)


def _execute(
    source: Source,
    config: Config,
    format: str | None,
    build: Callable[[Sources, Models], Dataflow],
    spread: Spread | None = None,
) -> None:
    pipelines, load = choose_pipelines(config.embedding), _models(config.embedding)

    def embed(pipeline: Pipeline, texts: Sequence[str]) -> Matrix:
        """If a second model cannot be loaded, end the input, and let the first see out what was read."""
        if not records.error:
            try:
                return load(pipeline, texts)
            except OpenworldError as error:
                records.error = error
                records.stop.set()
        return first.embed_as_usual(texts)

    first, models = Models(pipelines, load), Models(pipelines, embed)
    with reading(source, config, format, spread) as batches, ThreadPoolExecutor(1) as thread:
        records = _Records(batches, first)
        sources = Sources(records, TestingSource([]), Ending(exhausted=lambda: not records.stop.is_set()))
        try:  # Bytewax prints a panic for any exception in a step, so Ctrl-C must not land on its thread
            thread.submit(run_main, build(sources, models), epoch_interval=_EPOCH).result()
        finally:
            records.stop.set()
    if records.error:
        raise records.error


@dataclass
class _Records(DynamicSource[FromFiles], StatelessSourcePartition[FromFiles]):
    """Ends the input at an error and keeps it, to be raised outside Bytewax."""

    batches: Batches
    models: Models
    stop: Event = field(default_factory=Event)
    error: Exception | None = None
    ended: bool = False

    def build(self, step_id: str, worker_index: int, worker_count: int) -> "_Records":
        return self

    def next_batch(self) -> Sequence[FromFiles]:
        try:
            if not (self.stop.is_set() or self.ended):
                return self._read()
        except StopIteration:
            self.ended = True
            return [FilesEnd()]
        except Exception as error:
            self.error = error
            self.stop.set()
        raise StopIteration

    def _read(self) -> list[FromFiles]:
        more = next(self.batches)
        batch: list[FromFiles] = []
        while more is not None and not self.stop.is_set():
            batch += more
            more = next(self.batches, None) if len(batch) < _BATCH_RECORDS else None
        if any(
            isinstance(each, Span) or (isinstance(each, Outcome) and not each.embedding) for each in batch
        ):
            self.models.embed_as_usual(UNRELATED_TEXTS[:1])  # if the model cannot be loaded, it fails here
        return batch
