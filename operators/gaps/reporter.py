"""Turn a tracked gap into what people read: title, examples, causes and description."""

from math import ceil

import numpy as np

from openworld.operators.common.examples import pick_examples
from openworld.operators.common.member import Member, Trait, shares
from openworld.operators.common.rates import wilson
from openworld.operators.common.shares import rounded
from openworld.operators.common.titles import make_title, still_fits
from openworld.operators.gaps import confirmation
from openworld.operators.gaps.causes import bystanders, find_causes
from openworld.operators.gaps.contrasts import FEWEST, Runs
from openworld.operators.gaps.decision import Decision
from openworld.operators.gaps.exposure import Exposure
from openworld.operators.gaps.inferred_wording import describe_inferred
from openworld.operators.gaps.past import comparable, recall, successes_like
from openworld.operators.gaps.tracked import TrackedGap
from openworld.operators.gaps.traffic import Traffic
from openworld.operators.gaps.wording import describe, remarks, subject_title
from openworld.operators.history.outcomes import NO_GROUP
from openworld.operators.history.scopes import Scope
from openworld.operators.solutions.faults import CONFINED, Fault, find_fault
from openworld.operators.solutions.ranking import with_applied
from openworld.schemas.config import Config
from openworld.schemas.gap import BaselineSource, CauseKind, Gap, Kind, Status
from openworld.schemas.signals import VerdictSource
from openworld.schemas.time import utc

SIMILAR_SUCCESSES = 200
OTHER_TRAFFIC = 256  # outcomes sampled, to tell a gap's words and traits from everyone's

_IMPORTED = " A person in another deployment dismissed this topic."


class Reporter:
    def __init__(self, traffic: Traffic, config: Config) -> None:
        self._traffic = traffic
        self._groups = traffic.groups
        self._config = config

    def retell(self, gap: TrackedGap) -> None:
        """Bring the story up to date. Callers go by counts, never by batches, so a replay agrees."""
        evidence, story = gap.evidence, gap.story
        # An eighth more of a young episode, and at the latest when all the kept members are new.
        size = len(gap.latest_failures) if gap.onset else gap.size
        growth = ceil(size / (8 if gap.confirmed_at is not None else 2))
        story.due = gap.size + min(growth, self._config.limits.members)
        if not evidence.members:
            return
        others, scope = self._others(gap), self._groups.naming_scope(gap.group)
        named = _kind_and_subject(scope)
        is_another_kind = named != (story.kind, story.subject)
        story.kind, story.subject = named
        story.luck = self._groups.luck(gap.group)
        story.overlaps = self._overlaps(gap, scope)
        story.examples = pick_examples(evidence.members, evidence.typicality())
        if scope:
            self._recall_past(gap, scope)
        self._judge_causes(gap, others)
        if is_another_kind or not self._keeps_title(gap, scope):
            self.retitle(gap, others)

    def runs(self, gap: TrackedGap, *, everything: bool = False) -> Runs:
        """Return the runs of the gap's kind, from before its onset too, or else all runs."""
        history, scope = self._groups.history, self._groups.naming_scope(gap.group)
        failures = history.failures(self._groups.failures_of(gap.group))
        if everything or scope is None or len(failures) < 2:
            rows = np.arange(len(history) if everything else 0)
            return Runs(history, rows, history.columns.failed[rows], gap.began or 0)
        return Runs(history, *comparable(history, scope, failures), gap.began or 0)

    def similar_successes(self, gap: TrackedGap) -> list[Member]:
        history = self._groups.history
        if gap.story.kind is not Kind.TOPIC or not gap.evidence.members or not len(history):
            return []
        points = history.likeness.project(gap.evidence.vectors.matrix)
        return history.members(successes_like(history, points)[:SIMILAR_SUCCESSES])

    def fault(self, gap: TrackedGap) -> Fault:
        story = gap.story
        causes = find_causes(gap)
        if story.kind is Kind.ERROR:  # its own error comes first
            causes = tuple(sorted(causes, key=lambda cause: cause.value != story.subject))
        return find_fault(causes, gap.latest_failures, story.subject if story.kind is Kind.TOOL else None)

    def retitle(self, gap: TrackedGap, others: list[Member] | None = None) -> None:
        """People know a confirmed gap by its title, so that changes only if it would be untrue."""
        story, evidence = gap.story, gap.evidence
        if story.kind is not Kind.TOPIC:
            story.title = subject_title(gap, self.fault(gap))
        elif evidence.members:
            ranked = sorted(zip(evidence.typicality(), evidence.members, strict=True), key=lambda p: -p[0])
            others = self._others(gap) if others is None else others
            story.title = make_title([member.text for _, member in ranked], [each.text for each in others])

    def view(self, gap: TrackedGap) -> Gap:
        """`views.py` must know of whatever this takes from outside the gap."""
        assert gap.status is not None
        evidence, traffic = gap.evidence, self._traffic
        counts, (baseline, source) = traffic.counts(gap), traffic.sourced_baseline(gap)
        expected = traffic.expected_rate(gap)
        low, high = wilson(*counts)
        first_seen = traffic.now if evidence.first_seen is None else evidence.first_seen
        outside = self.rate_outside_gaps() if self.is_unclear(gap) else None
        in_words = describe if traffic.source is VerdictSource.GIVEN else describe_inferred
        words = in_words(gap, counts, baseline, source, outside)
        decision, causes = gap.decision or Decision(), find_causes(gap)
        return Gap(
            id=gap.id,
            kind=gap.story.kind,
            subject=gap.story.subject,
            verdict_source=traffic.source,
            context_hash=traffic.context_hash,
            context=traffic.context,
            title=gap.title,
            description=words + remarks(gap, causes) + (_IMPORTED if decision.imported else ""),
            category=gap.category,
            severity=confirmation.severity(evidence.failures, self._config.gaps),
            status=gap.status,
            regressed=gap.regressed,
            failure_count=evidence.failures,
            outcome_count=evidence.outcomes,
            session_count=min(len(evidence.sessions), gap.size),
            failure_rate=rounded(counts.rate),
            failure_rate_interval=(rounded(low), rounded(high)),
            baseline_rate=rounded(baseline),
            baseline_source=source,
            expected_rate=rounded(expected),
            avoidable_failures=max(0, round(traffic.avoidable(gap))),
            negative_attribution_sum=round(evidence.negative_attribution, 4),
            low_confidence_count=evidence.low_confidence,
            examples=gap.story.examples,
            causes=causes,
            onset=utc(gap.began or first_seen),
            first_seen=utc(first_seen),
            last_seen=utc(first_seen if evidence.last_seen is None else evidence.last_seen),
            confirmed_at=None if gap.confirmed_at is None else utc(gap.confirmed_at),
            solutions=with_applied(
                gap.solutions, gap.applied, self._config.solutions.max_solutions, gap.withdrawn
            ),
            snooze=decision.snooze,
            escalated=gap.escalated,
            resolved_in=decision.release,
            out_of_scope_elsewhere=decision.out_of_scope,
            reopened=gap.reopened,
            detected_title=None if gap.title == gap.story.title else gap.story.title,
            split_from=gap.split_from,
            split_command=gap.split_command,
            last_command=gap.last_command,
        )

    def _keeps_title(self, gap: TrackedGap, scope: Scope | None) -> bool:
        """A confirmed topic does, unless the requests that it quotes have all moved to other gaps."""
        story = gap.story
        if gap.confirmed_at is None or not story.title or story.kind is not Kind.TOPIC:
            return False
        if scope is None or scope.settled:
            return True
        failures = self._groups.history.members(self._groups.failures_of(gap.group))
        return still_fits(story.title, (member.text for member in failures))

    def _judge_causes(self, gap: TrackedGap, others: list[Member]) -> None:
        story, scopes, elsewhere = gap.story, self._groups.scopes(gap.group), shares(others)
        own = [scope.trait for scope in scopes if scope.trait]
        story.is_mixed = bool(own) and len(scopes) > 1 and any(scope.pinned for scope in scopes)
        story.elsewhere = {trait: elsewhere.get(trait, 0.0) for trait in shares(gap.latest_failures)}
        if story.kind is not Kind.ERROR:
            story.exposure = None
        if not story.elsewhere:
            story.bystanders = []
            return
        runs = self.runs(gap)
        story.bystanders = bystanders(gap, own, runs, self.similar_successes(gap), others)
        if story.kind is Kind.ERROR and story.subject:
            through = self._confined_to(gap)
            counts, old = runs.exposed(through), story.exposure
            # Stray failures after a resolution, or an empty window, say nothing of the episode's rate.
            if old and (gap.status is Status.RESOLVED or counts.failures < FEWEST):
                through, counts = old.through, old.counts
            spared = old.spared if old and gap.is_open else 0
            story.exposure = Exposure((CauseKind.ERROR, story.subject), through, counts, spared)

    def _overlaps(self, gap: TrackedGap, scope: Scope | None) -> bool:
        if scope is None or scope.trait is None:
            return False
        rows = self._groups.history.rows_with(scope.trait)
        rows = rows[self._groups.history.columns.order[rows] >= scope.onset]
        return not np.isin(self._groups.coverage.groups(rows, proven=True), (gap.group, NO_GROUP)).all()

    def is_unclear(self, gap: TrackedGap) -> bool:
        """It is confirmed, but does not stand out from the whole rest of its context."""
        baseline, source = self._traffic.sourced_baseline(gap)
        is_measured = gap.status is Status.CONFIRMED and source is BaselineSource.MEASURED
        return is_measured and wilson(*self._traffic.counts(gap))[0] <= baseline

    def rate_outside_gaps(self) -> float | None:
        history = self._groups.history
        rows = np.flatnonzero(self._groups.coverage.groups(proven=True) == NO_GROUP)
        weights = history.weights(rows)
        return float(weights @ history.columns.failed[rows] / weights.sum()) if len(rows) else None

    def _confined_to(self, gap: TrackedGap) -> Trait | None:
        if tool := self.fault(gap).tool:
            return CauseKind.TOOL, tool
        usual = (each for each in find_causes(gap) if each.share >= CONFINED)
        return next(((each.kind, each.value) for each in usual if each.kind is CauseKind.ATTRIBUTE), None)

    def _others(self, gap: TrackedGap) -> list[Member]:
        """Return an even sample of the other traffic, in which a row counts for what it stands for."""
        history = self._groups.history
        rows = np.flatnonzero((self._groups.coverage.groups() != gap.group) | (gap.group == NO_GROUP))
        if not len(rows):
            return []
        ends = history.weights(rows).cumsum()
        picks = np.arange(1, ends[-1] + 1, 1 + ends[-1] // OTHER_TRAFFIC)
        return history.members(rows[np.searchsorted(ends, picks)])

    def _recall_past(self, gap: TrackedGap, scope: Scope) -> None:
        """Once its first failures have left the window, a later burst would pass for its beginning."""
        story, span = gap.story, self._traffic.span
        if gap.resolved_at is not None or (story.onset is not None and story.onset < span.start):
            return
        if story.handled_before and scope.settled:  # people have been told, and have acted
            return
        if past := recall(self._groups, gap.group, scope, span.now - span.length / 2):
            story.onset, story.before, story.handled_before = past.onset, past.before, past.before is not None
            if gap.confirmed_at is None:
                familiar = [member.familiar for member in gap.evidence.members]
                gap.was_known = scope.is_ball and past.is_new and 2 * sum(familiar) > len(familiar)


def _kind_and_subject(scope: Scope | None) -> tuple[Kind, str | None]:
    if scope is None or scope.trait is None:
        return Kind.OUTAGE if scope and scope.is_outage else Kind.TOPIC, None
    kind, value = scope.trait
    if kind in (CauseKind.ERROR, CauseKind.TOOL, CauseKind.ATTRIBUTE):
        return Kind(kind.value), value
    return Kind.ATTRIBUTE, f"{kind}={value}"
