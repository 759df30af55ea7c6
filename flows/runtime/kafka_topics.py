"""A run's topics as sources: kept level with each other across processes, and watched to their end."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial

from msgspec.structs import replace

from openworld.flows.counters import Counters
from openworld.flows.kafka.address import Address
from openworld.flows.kafka.clients import Clients
from openworld.flows.runtime.cluster.group import Job, ProcessGroup
from openworld.flows.sources.kafka.source import KafkaSource, Reading, TimeAlignment, label
from openworld.flows.sources.kafka.watcher import TopicWatcher
from openworld.flows.state.folder import Manifest, write_manifest

_log = logging.getLogger("openworld")

# How far a partition may run ahead, as a share of the gaps' window: 6 hours of the default week.
# Less keeps outcomes nearer to their order. More reads a sparse backlog in larger batches.
_LEAD = 1 / 28


@contextmanager
def open_topics(
    job: Job, manifest: Manifest, group: ProcessGroup, counters: Counters
) -> Iterator[tuple[dict[str, KafkaSource], Manifest, set[str]]]:
    """Yield each topic's source, the manifest with their sizes, and the partitions that have not ended.

    Leave the block without an error only once the last snapshot is saved: it mirrors the offsets.
    """
    config = job.config

    def restart(address: Address) -> None:
        if job.follow and not group.stop.is_set():
            _log.info("%s has more partitions now. Restarting to read them.", address)
            group.stop.for_restart()

    def end(partition: str) -> None:
        end_in_others(partition)
        unfinished.discard(partition)

    with ExitStack() as stack:
        watchers = {}
        for address in job.topics:
            watcher = TopicWatcher(Clients(address, config.kafka), partial(restart, address))
            watchers[address.topic] = stack.enter_context(closing(watcher))
        counts = {
            name: max(watcher.topic.partition_count, manifest.topics.get(name, 0))
            for name, watcher in watchers.items()
        }
        if group.leads and not counts.items() <= manifest.topics.items():
            write_manifest(job.state, manifest := replace(manifest, topics=manifest.topics | counts))
        unfinished = {label(name, index) for name, count in counts.items() for index in range(count)}
        lead = config.gaps.window_seconds * _LEAD
        alignment = TimeAlignment(unfinished, lead, lambda partition, time: tell_others(partition, time))
        tell_others = group.broadcaster("reached", alignment.hear)
        end_in_others = group.broadcaster("ended", unfinished.discard)
        reading = Reading(config, job.format, job.follow, counters, group.stop, alignment, end)
        sources = {name: KafkaSource(watcher, counts[name], reading) for name, watcher in watchers.items()}
        for source in sources.values():
            stack.callback(source.close)
        yield sources, manifest, unfinished
        for source in sources.values():
            source.mirror()
