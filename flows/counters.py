"""Counting a run's records as they pass its sources and sinks."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from msgspec.structs import asdict, replace

from openworld.schemas.outcome import Reject
from openworld.schemas.records import JoinCounts
from openworld.schemas.summary import Progress, Summary
from openworld.schemas.update import Update

_SHOWN_REJECTS = 5


@dataclass
class Counters:
    on_progress: Callable[[Progress], None] | None = None
    bytes_read: int = 0
    bytes_total: int | None = None
    records: int = 0
    skipped: int = 0
    skipped_rejects: int = 0
    accepted: int = 0
    replaced: int = 0
    repeated: int = 0
    rejected: int = 0
    scores: int = 0
    waiting_scores: int = 0
    first_rejects: list[Reject] = field(default_factory=list)
    embedded: int = 0  # texts, in this process
    lag: dict[tuple[str, int], int] = field(default_factory=dict)  # unread, by Kafka topic and partition
    _reported: Progress | None = None

    def count_read(self, records: int) -> None:
        self.records += records
        progress = Progress(bytes_read=self.bytes_read, bytes_total=self.bytes_total, records=self.records)
        if self.on_progress and progress != self._reported:
            self._reported = progress
            self.on_progress(progress)

    def count_embedded_again(self, done: int, total: int) -> None:
        self.count_read(0)
        if self.on_progress and self._reported:
            self.on_progress(replace(self._reported, embedded_again=(done, total) if done < total else None))

    def count_joined(self, counts: JoinCounts) -> None:
        self.scores += counts.scores
        self.repeated += counts.repeats
        self.waiting_scores = counts.waiting_scores
        for warning in counts.warnings:
            logging.getLogger("openworld").warning("%s", warning)

    def count_updates(self, updates: Sequence[Update]) -> None:
        self.accepted += sum(len(update.outcomes) for update in updates)
        self.replaced += sum(len(update.replacements) for update in updates)
        self.repeated += sum(update.repeat_count for update in updates)

    def count_rejects(self, rejects: Sequence[Reject]) -> None:
        self.rejected += len(rejects)
        self.first_rejects += rejects[: _SHOWN_REJECTS - len(self.first_rejects)]

    def summary(self, *, stopped: bool) -> Summary:
        counts = {name: getattr(self, name) for name in Summary.__struct_fields__ if name != "stopped"}
        return replace(Summary(**counts), first_rejects=tuple(self.first_rejects), stopped=stopped)


def add_up(summaries: Sequence[Summary]) -> Summary:
    """Make one summary of several processes, or of several runs."""
    total = asdict(Summary())
    for summary in summaries:
        for name, value in asdict(summary).items():
            total[name] = total[name] or value if isinstance(value, bool) else total[name] + value
    return Summary(**total | {"first_rejects": total["first_rejects"][:_SHOWN_REJECTS]})
