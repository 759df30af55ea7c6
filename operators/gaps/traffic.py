"""The context as a whole: what each of its gaps is measured against."""

from collections.abc import Iterable

from openworld.operators.candidates.scan import ONLY_FAILURES
from openworld.operators.common.journal import Journal
from openworld.operators.common.member import Member
from openworld.operators.gaps.groups import Groups
from openworld.operators.gaps.tracked import TrackedGap
from openworld.operators.gaps.window import Counts, Span, Window
from openworld.schemas.config import GapsConfig
from openworld.schemas.gap import BaselineSource, Status
from openworld.schemas.signals import VerdictSource
from openworld.schemas.time import HOUR, Seconds
from openworld.schemas.update import CONTEXT_BUCKETS, Bucket


class Traffic:
    def __init__(
        self,
        window: Window,
        groups: Groups,
        context: dict[str, str],
        config: GapsConfig,
        journal: Journal,
        source: VerdictSource,
    ) -> None:
        self.source = source
        self.groups = groups
        self.window = window
        self.context = context
        self.context_hash = journal.context_hash
        self._config = config
        self._journal = journal

    @property
    def now(self) -> Seconds:
        return self._journal.now

    @property
    def span(self) -> Span:
        return Span(self.now, self._config.window_hours * HOUR)

    def count(self, member: Member, gap: TrackedGap | None = None, times: int = 1) -> None:
        """Count a scored outcome in a gap's window or the context's. A negative number takes it back."""
        span = self.span
        (gap.window if gap else self.window).count(span, member.time, failed=bool(member.failed), times=times)
        self.note_buckets(gap, [span.bucket(member.time)])

    def note_buckets(self, gap: TrackedGap | None, starts: Iterable[Seconds] | None = None) -> None:
        """Tell the store of these buckets, or of all that are in the window."""
        id_, buckets = (
            (gap.id, gap.window.buckets) if gap else (CONTEXT_BUCKETS[self.source], self.window.buckets)
        )
        for start in buckets if starts is None else starts:
            if start in buckets:
                self._journal.changes.buckets[id_, start] = Bucket(id_, start, *buckets[start])

    def clear_buckets(self, gap: TrackedGap) -> None:
        for start in gap.window.buckets:
            self._journal.changes.buckets[gap.id, start] = Bucket(gap.id, start, 0, 0)

    def counts(self, gap: TrackedGap) -> Counts:
        return gap.window.counts(self.span)

    def rest(self, gap: TrackedGap) -> Counts:
        return self.window.counts(self.span).plus(self.counts(gap), -1)

    def baseline(self, gap: TrackedGap) -> float:
        return self.sourced_baseline(gap)[0]

    def sourced_baseline(self, gap: TrackedGap) -> tuple[float, BaselineSource]:
        """The failure rate of the rest of the context, unless there is none to speak of or it is capped."""
        rest, cap = self.rest(gap), self._config.max_baseline
        if rest.failures >= ONLY_FAILURES * rest.total:
            return self._config.stand_in_baseline, BaselineSource.STAND_IN
        return (cap, BaselineSource.CAP) if cap and rest.rate > cap else (rest.rate, BaselineSource.MEASURED)

    def avoidable(self, gap: TrackedGap) -> float:
        """The failures in the window that it would not have had at the baseline."""
        counts, (baseline, source) = self.counts(gap), self.sourced_baseline(gap)
        if source is BaselineSource.STAND_IN:
            return counts.failures
        return (self.expected_rate(gap) - baseline) * counts.total

    def expected_rate(self, gap: TrackedGap) -> float:
        """The rate of its present episode, less the share of its excess that picking the worst spot gives."""
        span, rest = self.span, self.rest(gap)
        since = gap.resolved_at if gap.status is Status.RESOLVED else gap.onset
        counts = self.counts(gap) if since is None else gap.window.counts_after(span, since)
        if not counts.total:
            return rest.rate if gap.status is Status.RESOLVED else gap.peak_rate or rest.rate
        return (
            counts.rate
            if since is not None
            else max(counts.rate - gap.story.luck, min(counts.rate, rest.rate))
        )
