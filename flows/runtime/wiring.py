"""Gives the flow its sources and sinks, for a run or for triage."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache
from itertools import chain
from threading import Lock
from typing import Any, NoReturn

from bytewax.dataflow import Dataflow
from bytewax.inputs import FixedPartitionedSource
from bytewax.outputs import FixedPartitionedSink
from msgspec.structs import astuple, replace

from openworld.flows.balance import Balance
from openworld.flows.dataflow import FunctionSink, Sinks, Sources, build_flow
from openworld.flows.embedding import choose_pipelines, load_models
from openworld.flows.embedding.step import Models
from openworld.flows.kafka.address import is_kafka
from openworld.flows.monitoring import Monitor
from openworld.flows.privacy.posted_records import BatchCodec
from openworld.flows.privacy.stored_text import salts_of
from openworld.flows.runtime.cluster.group import Job, ProcessGroup, StopSignal
from openworld.flows.runtime.engine import execute, stopping_on_signals
from openworld.flows.runtime.state_setup import ahead_of_snapshot
from openworld.flows.sinks.dossiers.updater import updating_dossiers
from openworld.flows.sinks.events import EventFileSink
from openworld.flows.sinks.webhooks.delivery import Delivery
from openworld.flows.sinks.webhooks.endpoints import load_endpoints
from openworld.flows.sources.files import FileSource
from openworld.flows.sources.listing import Listing
from openworld.flows.sources.pacing import Pace, Paced
from openworld.flows.sources.queues import CommandSource, IntakeSource
from openworld.flows.state.folder import Manifest, write_manifest
from openworld.flows.store import Store, open_store
from openworld.flows.system.tuning import keep_thread_state, tuned_process
from openworld.operators.steps import Ending, Timers
from openworld.schemas.errors import UsageError
from openworld.schemas.pipeline import Pipeline, Pipelines, difference
from openworld.schemas.records import JoinCounts
from openworld.schemas.summary import Summary
from openworld.schemas.vector import Matrix

_POLL_SLACK = timedelta(milliseconds=200)  # the store's queues are not queried more often than this

_log = logging.getLogger("openworld")


@dataclass(frozen=True)
class Execution:
    """Call `execute`, or have a launcher run `flow`, inside the block that yielded it."""

    flow: Dataflow
    stop: StopSignal
    execute: Callable[[], Summary]  # returns the whole group's


class _Elsewhere(FixedPartitionedSource[Any, Any], FixedPartitionedSink[Any, Any]):
    """Stands in for a source or a sink that only process 0 has. Every process must build the same steps."""

    def list_parts(self) -> list[str]:
        return []

    def build_part(self, step_id: str, for_part: str, resume_state: None) -> NoReturn:
        raise AssertionError("Bytewax builds a partition only where it was listed")


@contextmanager
def prepare(
    job: Job, group: ProcessGroup, manifest: Manifest, monitor: Monitor, listing: Listing | None
) -> Iterator[Execution]:
    """Prepare one process's share of a run. With no `listing` it is triage, which reads only commands.

    The caller holds the state.
    """
    state, config, counters, reads = job.state, job.config, monitor.counters, listing is not None
    files = FileSource(listing or Listing(()), config, job.follow, counters, group.stop, format=job.format)
    pace = Pace(timedelta(seconds=config.recovery.snapshot_seconds))
    # Triage reads no records, and a signal only pauses them: neither may finish a waiting trace.
    ending = Ending(job.follow, exhausted=lambda: reads and not group.stop.is_set())

    with tuned_process(), ExitStack() as stack:
        topics, unfinished, kafka = {}, set[str](), None
        if job.topics:
            from openworld.flows.runtime.kafka_topics import open_topics  # Kafka's client is slow to import

            opened, manifest, unfinished = stack.enter_context(open_topics(job, manifest, group, counters))
            topics = {name: Paced(source, pace) for name, source in opened.items()}
        store = stack.enter_context(closing(open_store(config.store, state, create=False)))
        models = _recording_models(job, group, manifest, monitor, store, reads)
        if config.sinks.rejects or any(map(is_kafka, chain(*astuple(config.sinks)))):
            from openworld.flows.sinks.kafka import KafkaSink

            kafka = KafkaSink(config)
        salts, endpoints = salts_of(store, config.privacy), load_endpoints(config.webhooks) if reads else []
        webhooks = Delivery(endpoints if group.leads else [], store.outbox, config.webhooks)

        if group.leads:
            stack.enter_context(updating_dossiers(store, state, config))
            events = EventFileSink(config.sinks, state)
            resyncs = stack.enter_context(ahead_of_snapshot(store, events, state, manifest, config))
            intake = IntakeSource(
                store.inbox,
                BatchCodec(config.privacy, salts),
                counters,
                group.stop,
                until=lambda: files.ended.is_set() and not unfinished,
                from_start=config.store.lost_history == "accept",
            )
            stack.enter_context(intake.trimming())
            commands = CommandSource(store, (intake if reads else files).ended.is_set, resyncs, webhooks.hold)
            posted = Paced(intake, pace, slack=_POLL_SLACK) if reads else None
            records = Paced(files, pace, sleep=None if group.addresses else files.sleep)
            sources = Sources(records, Paced(commands, pace, _POLL_SLACK), ending, topics, posted, salts)
        else:
            elsewhere = _Elsewhere()
            sources = Sources(elsewhere, elsewhere, ending, topics, elsewhere, salts)

        def on_worker_start() -> None:
            group.is_connected = True
            keep_thread_state()

        def count_joined(counts: JoinCounts) -> None:
            counters.count_joined(counts)
            write_if_changed(counts.waiting_traces, counts.waiting_scores)

        write_if_changed = lru_cache(maxsize=1)(store.write_waiting)
        balance = Balance(group.process_id, len(group.addresses) or 1)
        balance.report = group.broadcaster("load", balance.add_load)
        write = balance.timing()(lambda updates: store.write(updates, [each.name for each in endpoints]))
        sinks = Sinks(
            FunctionSink(write, counters.count_updates, on_start=on_worker_start),
            FunctionSink(store.write_rejects, counters.count_rejects),
            events if group.leads else elsewhere,
            count_joined,
            kafka,
        )
        timers = Timers(balance.timing, monitor.measure_snapshot)
        flow = build_flow(sources, sinks, models, config, timers, balance.embed)

        def run() -> Summary:
            execute(flow, group, state, state / manifest.recovery, pace.epoch)
            if group.addresses:
                _log.info("Process %d embedded %s texts.", group.process_id, f"{counters.embedded:,}")
            return group.barrier(counters.summary(stopped=group.stop.final))

        with stopping_on_signals(group.stop), webhooks.sending():
            group.start()
            if not group.leads and config.store.url and store.owner() != manifest.id:
                raise UsageError("store.url names another store than process 0's")
            with monitor.watching(store, state / manifest.recovery, group.stop):
                yield Execution(flow, group.stop, run)


def _recording_models(
    job: Job, group: ProcessGroup, manifest: Manifest, monitor: Monitor, store: Store, reads: bool
) -> Models:
    """Record the pipeline once it has worked, and before any of its vectors can reach a snapshot."""
    pipelines = Pipelines(first=manifest.first_pipeline or manifest.pipeline)  # triage embeds nothing
    if reads:
        pipelines = choose_pipelines(job.config.embedding, manifest.pipeline, manifest.first_pipeline)
    pipeline, embed_with = pipelines.usual, monitor.timed(load_models(job.config.embedding))
    among_workers = Lock()

    def record() -> None:
        nonlocal manifest
        with among_workers:
            if pipeline and manifest.pipeline != pipeline:
                first = pipelines.first if difference(pipelines.first, pipeline) else None
                manifest = replace(manifest, pipeline=pipeline, first_pipeline=first)
                if group.leads:
                    store.record_pipeline(pipeline)
                    write_manifest(job.state, manifest)
                else:
                    record_in_others()

    def embed(used: Pipeline, texts: Sequence[str]) -> Matrix:
        vectors = embed_with(used, texts)
        if used in (pipeline, pipelines.multilingual):
            record()
        return vectors

    record_in_others = group.broadcaster("embedded", record)
    return Models(pipelines, embed, monitor.counters.count_embedded_again)
