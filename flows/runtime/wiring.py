"""Gives the flow its sources and sinks, for a run or for triage."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from itertools import filterfalse
from pathlib import Path

from bytewax.dataflow import Dataflow
from msgspec.structs import replace

from openworld.flows.counters import Counters
from openworld.flows.dataflow import Sinks, Sources, build_flow
from openworld.flows.embedding.models import Models
from openworld.flows.embedding.step import load_known_texts
from openworld.flows.formats import check_options
from openworld.flows.kafka.address import is_kafka, source_addresses
from openworld.flows.monitoring import Monitor
from openworld.flows.privacy.posted_records import BatchCodec
from openworld.flows.privacy.stored_text import salts_of
from openworld.flows.runtime import recovery
from openworld.flows.runtime.cluster.group import ProcessGroup
from openworld.flows.runtime.cluster.link import Job
from openworld.flows.runtime.cluster.placeholders import SinkElsewhere, SourceElsewhere
from openworld.flows.runtime.cluster.startup import share_cores, start_group
from openworld.flows.runtime.creation import create_anew
from openworld.flows.runtime.engine import stopping_on_signals
from openworld.flows.runtime.kafka_topics import Topics, open_topics
from openworld.flows.runtime.pipeline_check import recording_models
from openworld.flows.runtime.rewinding import IntakeFromStart, ahead_of_snapshot, command_reader
from openworld.flows.sinks.dossiers import DossierUpdater
from openworld.flows.sinks.events import EventFileSink, event_files
from openworld.flows.sinks.kafka import kafka_sink
from openworld.flows.sinks.store import FunctionSink, StoreWriter
from openworld.flows.sinks.webhooks import Webhooks, load_endpoints
from openworld.flows.sources.commands import CommandSource
from openworld.flows.sources.files import FileSource
from openworld.flows.sources.intake import IntakeSource
from openworld.flows.sources.listing import Listing
from openworld.flows.sources.pacing import Pace
from openworld.flows.state.folder import Manifest, write_manifest
from openworld.flows.store import open_store
from openworld.flows.system.tuning import tuned_process
from openworld.operators.steps import Ending
from openworld.schemas.config import Config
from openworld.schemas.errors import UsageError
from openworld.schemas.pipeline import Pipeline, Pipelines
from openworld.schemas.summary import Progress
from openworld.schemas.vector import Matrix

_POLL_SLACK = timedelta(milliseconds=200)  # the store's queues are not queried more often than this


@dataclass(frozen=True)
class Execution:
    """Run `flow` with these recovery partitions, inside the block that yielded it."""

    flow: Dataflow
    recovery: Path
    counters: Counters
    group: ProcessGroup


@dataclass(frozen=True)
class _Inputs:
    files: FileSource  # with the run's counters and its stop signal, whether or not there are files
    monitor: Monitor
    topics: Topics = field(default_factory=Topics)
    models: Models | None = None  # None for triage

    def have_ended(self) -> bool:
        return self.files.ended.is_set() and not self.topics.unfinished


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
        with prepare_share(job, group, manifest, listing, monitor) as execution:
            yield execution


@contextmanager
def prepare_share(
    job: Job, group: ProcessGroup, manifest: Manifest, listing: Listing, monitor: Monitor
) -> Iterator[Execution]:
    """Prepare one process's share of a run. Its process group holds the state."""
    state, config, counters = job.folder, job.config, monitor.counters
    files = FileSource(listing, config, job.follow, counters, group.stop, format=job.format)
    with tuned_process(), open_topics(job, manifest.topics, group, counters) as topics:
        counts = {**manifest.topics, **topics.partition_counts}
        if group.leads and counts != manifest.topics:
            write_manifest(state, manifest := replace(manifest, topics=counts))
        models = recording_models(state, manifest, config, group, monitor)
        with _prepare(_Inputs(files, monitor, topics, models), group, state, manifest, config) as execution:
            yield execution


@contextmanager
def prepare_triage(state: Path, manifest: Manifest, config: Config) -> Iterator[Execution]:
    """Prepare to read the queue of commands and nothing else. The caller holds the state."""
    recovery.drop_unfinished_epoch(state, state / manifest.recovery)
    group = ProcessGroup()
    inputs = _Inputs(FileSource(Listing(()), config, stop=group.stop), Monitor(config, Counters()))
    with tuned_process(), _prepare(inputs, group, state, manifest, config) as execution:
        yield execution


@contextmanager
def _prepare(
    inputs: _Inputs, group: ProcessGroup, state: Path, manifest: Manifest, config: Config
) -> Iterator[Execution]:
    files, models, counters = inputs.files, inputs.models, inputs.files.counters
    kafka = kafka_sink(config)
    known_texts = config.novelty.known_texts
    known = load_known_texts(known_texts, models.embed_as_usual) if known_texts and models else None
    # Triage reads no records, and a signal only pauses them: neither may finish a waiting trace.
    ending = Ending(files.follow, exhausted=lambda: models is not None and not group.stop.is_set())

    with closing(open_store(config.store, state, create=False)) as store, ExitStack() as stack:
        salts = salts_of(store, config.privacy)
        webhooks = Webhooks(load_endpoints(config.webhooks) if models else (), store.outbox, config.webhooks)
        pace = Pace(timedelta(seconds=config.recovery.snapshot_seconds))
        topics = {name: pace.keep(each) for name, each in inputs.topics.sources.items()}
        if group.leads:
            stack.enter_context(DossierUpdater(store, state, config).running())
            events = EventFileSink(config.sinks, state)
            resyncs = stack.enter_context(ahead_of_snapshot(store, events, state, manifest, config))
            kind = IntakeFromStart if config.store.lost_history == "accept" else IntakeSource
            intake = kind(
                store.inbox, BatchCodec(config.privacy, salts), counters, group.stop, inputs.have_ended
            )
            stack.enter_context(intake.trimming())
            last_read = intake.ended if models else files.ended
            commands = webhooks.watch(CommandSource(command_reader(store), last_read.is_set, resyncs))
            posted = pace.keep(intake, slack=_POLL_SLACK) if models else None
            records = pace.keep(files, sleep=files.sleep if files.follow and not group.addresses else None)
            sources = Sources(records, pace.keep(commands, slack=_POLL_SLACK), ending, topics, posted, salts)
        else:
            elsewhere = SourceElsewhere(group.running)
            sources = Sources(elsewhere, elsewhere, ending, topics, elsewhere, salts)
        writer = StoreWriter(store, counters, webhooks.names)
        sinks = Sinks(
            FunctionSink(writer.write_updates),
            FunctionSink(writer.write_rejects),
            events if group.leads else SinkElsewhere(),
            writer.write_join_counts,
            kafka,
        )
        for_triage = Models(Pipelines(first=manifest.first_pipeline or manifest.pipeline), _no_model)
        flow = build_flow(
            sources, sinks, models or for_triage, config, known, inputs.monitor.measure_snapshot
        )

        with stopping_on_signals(group.stop), webhooks:
            group.start()
            if not group.leads and config.store.url and store.owner() != manifest.id:
                raise UsageError("store.url names another store than process 0's")
            with inputs.monitor.watching(store, state / manifest.recovery, group.stop):
                yield Execution(flow, state / manifest.recovery, counters, group)


def _no_model(pipeline: Pipeline, texts: Sequence[str]) -> Matrix:
    raise AssertionError("triage reads no records, so it has nothing to embed")
