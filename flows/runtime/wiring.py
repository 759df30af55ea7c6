"""Gives the flow its sources and sinks, for a run or for triage."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from itertools import filterfalse
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any, NoReturn

from bytewax.dataflow import Dataflow
from bytewax.inputs import FixedPartitionedSource
from bytewax.outputs import FixedPartitionedSink
from msgspec.structs import replace

from openworld.flows.balance import Balance
from openworld.flows.counters import Counters
from openworld.flows.dataflow import Sinks, Sources, build_flow
from openworld.flows.embedding import choose_pipelines, load_models
from openworld.flows.embedding.step import Models, load_known_texts
from openworld.flows.formats import check_options
from openworld.flows.kafka.address import is_kafka, source_addresses
from openworld.flows.monitoring import Monitor
from openworld.flows.privacy.posted_records import BatchCodec
from openworld.flows.privacy.stored_text import salts_of
from openworld.flows.runtime.cluster.group import ProcessGroup
from openworld.flows.runtime.cluster.link import Embedded, Job, Load
from openworld.flows.runtime.cluster.startup import share_cores, start_group
from openworld.flows.runtime.engine import execute, stopping_on_signals
from openworld.flows.runtime.rewinding import IntakeFromStart, ahead_of_snapshot, command_reader
from openworld.flows.runtime.state_setup import create_anew
from openworld.flows.sinks.dossiers import DossierUpdater
from openworld.flows.sinks.events import EventFileSink, event_files
from openworld.flows.sinks.store import FunctionSink, StoreWriter
from openworld.flows.sinks.webhooks import Webhooks, load_endpoints
from openworld.flows.sources.commands import CommandSource
from openworld.flows.sources.files import FileSource
from openworld.flows.sources.intake import IntakeSource
from openworld.flows.sources.listing import Listing
from openworld.flows.sources.pacing import Pace
from openworld.flows.state.folder import Manifest, write_manifest
from openworld.flows.store import Store, open_store
from openworld.flows.system.tuning import tuned_process
from openworld.operators.steps import Ending, Timers
from openworld.schemas.config import Config
from openworld.schemas.errors import UsageError
from openworld.schemas.events import Stream
from openworld.schemas.pipeline import Pipeline, Pipelines, difference
from openworld.schemas.summary import Progress, Summary
from openworld.schemas.vector import Matrix

if TYPE_CHECKING:
    from openworld.flows.sinks.kafka import KafkaSink

_log = logging.getLogger("openworld")

_POLL_SLACK = timedelta(milliseconds=200)  # the store's queues are not queried more often than this


@dataclass(frozen=True)
class Execution:
    """Call `run`, or have a launcher run `flow`, inside the block that yielded it."""

    flow: Dataflow
    group: ProcessGroup
    run: Callable[[], Summary]  # returns the whole group's


class _Elsewhere(FixedPartitionedSource[Any, Any], FixedPartitionedSink[Any, Any]):
    """Stands in for a source or a sink that only process 0 has. Every process must build the same steps."""

    def list_parts(self) -> list[str]:
        return []

    def build_part(self, step_id: str, for_part: str, resume_state: None) -> NoReturn:
        raise AssertionError("Bytewax builds a partition only where it was listed")


@contextmanager
def prepare_run(
    sources: Sequence[str],
    *,
    state: Path,
    config: Config,
    format: str | None = None,
    follow: bool = False,
    on_progress: Callable[[Progress], None] | None = None,
    partitions: Path | None = None,
) -> Iterator[Execution]:
    """Hold the state, creating it if need be. `partitions` puts new state's recovery files elsewhere."""
    check_options(config, format)
    job = Job(source_addresses(sources), os.fsencode(state), share_cores(config), format, follow)
    own = [state, *event_files(config.sinks), *DossierUpdater.folders(config), *filter(None, [partitions])]
    paths = [] if config.cluster.process_id else list(filterfalse(is_kafka, sources))
    listing = Listing(paths, leave_out=own)
    listing.check()
    asked = {"topics": sorted(each.topic for each in job.topics), "--format": format, "--follow": follow}
    monitor, create = Monitor(config, Counters(on_progress)), partial(create_anew, state, config, partitions)
    with monitor.serving(), start_group(job, asked, create) as (group, manifest):
        if partitions and partitions.resolve() != (state / manifest.recovery).resolve():
            raise UsageError(
                f"the state in {state} recovers from {state / manifest.recovery}, not from {partitions}"
            )
        with prepare(job, group, manifest, monitor, listing) as execution:
            yield execution


@contextmanager
def prepare(
    job: Job, group: ProcessGroup, manifest: Manifest, monitor: Monitor, listing: Listing | None
) -> Iterator[Execution]:
    """Prepare one process's share of a run. With no `listing` it is triage, which reads only commands.

    The caller holds the state.
    """
    state, config, counters, reads = job.folder, job.config, monitor.counters, listing is not None
    files = FileSource(listing or Listing(()), config, job.follow, counters, group.stop, format=job.format)
    pace = Pace(timedelta(seconds=config.recovery.snapshot_seconds))
    # Triage reads no records, and a signal only pauses them: neither may finish a waiting trace.
    ending = Ending(job.follow, exhausted=lambda: reads and not group.stop.is_set())

    with tuned_process(), ExitStack() as stack:
        topics, unfinished = {}, set[str]()
        if job.topics:
            from openworld.flows.runtime.kafka_topics import open_topics  # Kafka's client is slow to import

            opened = stack.enter_context(open_topics(job, manifest.topics, group, counters))
            topics, unfinished = {name: pace.keep(s) for name, s in opened.sources.items()}, opened.unfinished
            if group.leads and (counts := manifest.topics | opened.partition_counts) != manifest.topics:
                write_manifest(state, manifest := replace(manifest, topics=counts))
        store = stack.enter_context(closing(open_store(config.store, state, create=False)))
        models, known = Models(Pipelines(first=manifest.first_pipeline or manifest.pipeline), _no_model), None
        if reads:
            models = _recording_models(job, group, manifest, monitor, store)
            if path := config.novelty.known_texts:
                known = load_known_texts(path, models.embed_as_usual)
        kafka, salts = _kafka_sink(config), salts_of(store, config.privacy)
        webhooks = Webhooks(load_endpoints(config.webhooks) if reads else (), store.outbox, config.webhooks)

        if group.leads:
            stack.enter_context(DossierUpdater(store, state, config).running())
            events = EventFileSink(config.sinks, state)
            resyncs = stack.enter_context(ahead_of_snapshot(store, events, state, manifest, config))
            kind = IntakeFromStart if config.store.lost_history == "accept" else IntakeSource
            codec = BatchCodec(config.privacy, salts)
            intake = kind(
                store.inbox, codec, counters, group.stop, lambda: files.ended.is_set() and not unfinished
            )
            stack.enter_context(intake.trimming())
            last_read = intake.ended if reads else files.ended
            commands = webhooks.watch(CommandSource(command_reader(store), last_read.is_set, resyncs))
            posted = pace.keep(intake, slack=_POLL_SLACK) if reads else None
            records = pace.keep(files, sleep=files.sleep if job.follow and not group.addresses else None)
            sources = Sources(records, pace.keep(commands, slack=_POLL_SLACK), ending, topics, posted, salts)
        else:
            elsewhere = _Elsewhere()
            sources = Sources(elsewhere, elsewhere, ending, topics, elsewhere, salts)
        writer = StoreWriter(store, counters, webhooks.names)
        balance = _balance(group)
        sinks = Sinks(
            FunctionSink(balance.timing()(writer.write_updates), group.on_worker_start),
            FunctionSink(writer.write_rejects),
            events if group.leads else elsewhere,
            writer.write_join_counts,
            kafka,
        )
        timers = Timers(balance.timing, monitor.measure_snapshot)
        flow = build_flow(sources, sinks, models, config, known, timers, balance)

        def run() -> Summary:
            execute(flow, group, state, state / manifest.recovery, pace.epoch)
            if group.addresses:
                _log.info("Process %d embedded %s texts.", group.process_id, f"{counters.embedded:,}")
            return group.finish(counters.summary(stopped=group.stop.final))

        with stopping_on_signals(group.stop), webhooks.sending():
            group.start()
            if not group.leads and config.store.url and store.owner() != manifest.id:
                raise UsageError("store.url names another store than process 0's")
            with monitor.watching(store, state / manifest.recovery, group.stop):
                yield Execution(flow, group, run)


def _balance(group: ProcessGroup) -> Balance:
    own = group.process_id
    balance = Balance(own, len(group.addresses) or 1, lambda figures: group.tell(Load(own, figures)))
    group.on(Load, lambda load: balance.hear(load.process_id, load.figures))
    return balance


def _kafka_sink(config: Config) -> "KafkaSink | None":
    sinks = config.sinks
    if not (sinks.rejects or any(is_kafka(name) for stream in Stream for name in getattr(sinks, stream))):
        return None
    from openworld.flows.sinks.kafka import kafka_sink  # Kafka's client is slow to import

    return kafka_sink(config)


def _recording_models(
    job: Job, group: ProcessGroup, manifest: Manifest, monitor: Monitor, store: Store
) -> Models:
    """Record the pipeline once it has worked, and before any of its vectors can reach a snapshot."""
    pipelines = choose_pipelines(job.config.embedding, manifest.pipeline, manifest.first_pipeline)
    pipeline, embed_with, counters = pipelines.usual, load_models(job.config.embedding), monitor.counters
    among_workers = Lock()

    def record() -> None:
        nonlocal manifest
        with among_workers:
            if pipeline and manifest.pipeline != pipeline:
                first = pipelines.first if difference(pipelines.first, pipeline) else None
                manifest = replace(manifest, pipeline=pipeline, first_pipeline=first)
                if group.leads:
                    store.record_pipeline(pipeline)
                    write_manifest(job.folder, manifest)
                else:
                    group.tell(Embedded())

    def embed(used: Pipeline, texts: Sequence[str]) -> Matrix:
        vectors = embed_with(used, texts)
        counters.embedded += len(texts)
        if used in (pipeline, pipelines.multilingual):
            record()
        return vectors

    group.on(Embedded, lambda _: record())
    return Models(pipelines, monitor.timed(embed), counters.count_embedded_again)


def _no_model(pipeline: Pipeline, texts: Sequence[str]) -> Matrix:
    raise AssertionError("triage reads no records, so it has nothing to embed")
