"""The dataflow. Its name and step ids are stored format: a renamed step resumes empty."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Self, TypeAlias, TypeVar, cast

import bytewax.operators as op
from bytewax.dataflow import Dataflow, Stream
from bytewax.inputs import Source
from bytewax.outputs import DynamicSink, Sink, StatelessSinkPartition

from openworld.flows.embedding.step import Models, embed_batch, load_known_texts
from openworld.flows.privacy.redactor import PASSING_SALTS, Redactor
from openworld.operators.context.detector import Detector
from openworld.operators.steps import Ending, Timers, admit, detect, join
from openworld.schemas.base import derive_id
from openworld.schemas.commands import Command
from openworld.schemas.config import Config
from openworld.schemas.events import Event
from openworld.schemas.knowledge import Salts
from openworld.schemas.outcome import Outcome, Reject
from openworld.schemas.records import FilesEnd, FromFiles, JoinCounts, Preview, Record
from openworld.schemas.update import Resync, Update
from openworld.schemas.work import Work

# Adds the steps that call a function on each batch.
Embedding: TypeAlias = Callable[[Stream[Work], Callable[[list[Work]], list[Work]]], Stream[Work]]
_IN_PLACE: Embedding = partial(op.flat_map_batch, "embed")
_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Sources:
    records: Source[FromFiles]  # a source parses, since a record's defaults depend on its place
    commands: Source[Command | Resync]
    ending: Ending = field(default_factory=Ending)
    topics: Mapping[str, Source[Record]] = field(default_factory=dict)
    intake: Source[Record] | None = None  # redacted already, since it has been on disk
    salts: Salts = PASSING_SALTS  # of the pseudonyms


@dataclass(frozen=True)
class Sinks:
    updates: Sink[Update]
    rejects: Sink[Reject]
    events: Sink[tuple[str, Event]]  # keyed by context hash
    counts: Callable[[JoinCounts], None] = field(default=lambda _: None)
    kafka: Sink[tuple[str, Event | Reject]] | None = None


class FunctionSink(DynamicSink[_Item], StatelessSinkPartition[_Item]):
    """Calls some functions with each batch. An epoch cannot end until they have returned."""

    def __init__(
        self, *functions: Callable[[list[_Item]], object], on_start: Callable[[], object] = lambda: None
    ) -> None:
        self._functions, self._on_start = functions, on_start

    def build(self, step_id: str, worker_index: int, worker_count: int) -> Self:
        self._on_start()  # in each worker's thread
        return self

    def write_batch(self, items: list[_Item]) -> None:
        for function in self._functions:
            function(items)


def _redacted(redactor: Redactor, item: FromFiles) -> FromFiles:
    if isinstance(item, Preview):
        return Preview(cast(Outcome, redactor.record(item.outcome)))
    return item if isinstance(item, FilesEnd) else redactor.record(item)


def read_and_embed(
    flow: Dataflow,
    sources: Sources,
    models: Models,
    config: Config,
    counts: Callable[[JoinCounts], None],
    embedding: Embedding = _IN_PLACE,
) -> tuple[Stream[Work], Stream[Reject]]:
    """The steps before detection. A comparison of two runs needs only these."""
    commands = op.input("commands", flow, sources.commands)
    # A step for each topic, because Bytewax keeps the snapshots of a step that a run leaves out.
    topics = [
        op.input(f"topic_{derive_id(name)}", flow, each) for name, each in sorted(sources.topics.items())
    ]
    records = op.merge("sources", op.input("records", flow, sources.records), *topics)
    redacted = op.map("redact", records, partial(_redacted, Redactor(config.privacy, sources.salts)))
    posted = [op.input("intake", flow, sources.intake)] if sources.intake else []
    # The join holds text, so it must hear of forgetting.
    inputs = op.merge("inputs", commands, redacted, *posted)
    joined, unused = join("join", inputs, config, sources.ending, counts)

    admitted = admit("admit", joined, models.pipelines, resync=config.store.lost_history == "accept")
    return embedding(admitted, partial(embed_batch, models)), unused


def build_flow(
    sources: Sources,
    sinks: Sinks,
    models: Models,
    config: Config,
    timers: Timers | None = None,
    embedding: Embedding = _IN_PLACE,
) -> Dataflow:
    flow, path = Dataflow("openworld"), config.novelty.known_texts
    known = load_known_texts(path, models.embed_as_usual) if path and models.pipelines.usual else None

    embedded, unused = read_and_embed(flow, sources, models, config, sinks.counts, embedding)
    detector = partial(Detector, config=config, known=known, embed=models.embed_again)
    updates = detect("detect", embedded, detector, timers or Timers())

    refused = op.flat_map("refused", updates, lambda update: update.rejects)
    rejects = op.merge("rejects", unused, refused)
    events = op.flat_map("events", updates, lambda update: [(update.context_hash, e) for e in update.events])

    op.output("write_updates", updates, sinks.updates)
    op.output("write_rejects", rejects, sinks.rejects)
    op.output("write_events", events, sinks.events)
    if sinks.kafka:
        keyed = op.key_on("rejects_key", rejects, lambda reject: reject.id)
        op.output("write_kafka", op.merge("messages", events, keyed), sinks.kafka)
    return flow
