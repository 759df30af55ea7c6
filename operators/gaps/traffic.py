"""The context as a whole: what each of its gaps is measured against."""

from collections.abc import Iterable

from openworld.operators.common.journal import Journal
from openworld.operators.common.member import Member
from openworld.operators.gaps import confirmation
from openworld.operators.gaps.tracked import TrackedGap
from openworld.operators.gaps.window import Counts, Span, Window
from openworld.operators.topics.recent import NO_TOPIC
from openworld.operators.topics.topics import Topics
from openworld.schemas.config import GapsConfig
from openworld.schemas.time import HOUR, Seconds
from openworld.schemas.update import Bucket


class Traffic:
    def __init__(
        self, window: Window, topics: Topics, context: dict[str, str], config: GapsConfig, journal: Journal
    ) -> None:
        self.topics = topics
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

    def is_outage(self, gap: TrackedGap) -> bool:
        return gap.topic != NO_TOPIC and gap.topic == self.topics.outage.topic

    def count(self, member: Member, gap: TrackedGap | None = None, sign: int = 1) -> None:
        """Count a scored outcome in a gap's window or the context's. A sign of -1 takes it back."""
        span = self.span
        (gap.window if gap else self.window).count(span, member.time, failed=bool(member.failed), sign=sign)
        self.note_buckets(gap, [span.bucket(member.time)])

    def note_buckets(self, gap: TrackedGap | None, starts: Iterable[Seconds] | None = None) -> None:
        """Tell the store of these buckets, or of all that are in the window."""
        id_, buckets = (gap.id, gap.window.buckets) if gap else ("", self.window.buckets)
        for start in buckets if starts is None else starts:
            if start in buckets:
                self._journal.changes.buckets[id_, start] = Bucket(id_, start, *buckets[start])

    def counts(self, gap: TrackedGap) -> Counts:
        return gap.window.counts(self.span)

    def baseline(self, gap: TrackedGap) -> float:
        return confirmation.baseline(self.counts(gap), self.window.counts(self.span), self._config)
