"""Turn a tracked gap into what people read: title, examples, causes and description."""

from math import ceil

import numpy as np

from openworld.operators.common.examples import pick_examples
from openworld.operators.common.member import Member, shares
from openworld.operators.common.rates import wilson
from openworld.operators.common.titles import make_title
from openworld.operators.gaps import confirmation
from openworld.operators.gaps.causes import find_causes
from openworld.operators.gaps.decision import Decision
from openworld.operators.gaps.inferred_wording import describe_inferred
from openworld.operators.gaps.past import recall
from openworld.operators.gaps.tracked import TrackedGap
from openworld.operators.gaps.traffic import Traffic
from openworld.operators.gaps.wording import OUTAGE_TITLE, describe
from openworld.operators.history.outcomes import NO_GROUP
from openworld.operators.history.scopes import Scope
from openworld.operators.solutions.ranking import with_applied
from openworld.schemas.config import Config
from openworld.schemas.gap import BaselineSource, CauseKind, Gap, Kind
from openworld.schemas.signals import VerdictSource
from openworld.schemas.time import utc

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
        story.due = gap.size + ceil(gap.size / (8 if gap.confirmed_at is not None else 2))
        if not evidence.members:
            return
        others, scope = self._others(gap), self._groups.naming_scope(gap.group)
        named = _kind_and_subject(scope)
        is_another_kind = named != (story.kind, story.subject)
        story.kind, story.subject = named
        story.luck = self._groups.luck(gap.group)
        if gap.confirmed_at is None or is_another_kind or not story.title:
            self.retitle(gap, others)
        story.examples = pick_examples(evidence.members, evidence.typicality())
        story.elsewhere = {
            trait: share for trait, share in shares(others).items() if trait in evidence.traits
        }
        if scope:
            self._recall_past(gap, scope)

    def retitle(self, gap: TrackedGap, others: list[Member] | None = None) -> None:
        """People know a confirmed gap by its title, so that changes only if it would be untrue."""
        story, evidence = gap.story, gap.evidence
        if story.kind is not Kind.TOPIC:
            story.title = story.subject or OUTAGE_TITLE
        elif evidence.members:
            ranked = sorted(zip(evidence.typicality(), evidence.members, strict=True), key=lambda p: -p[0])
            others = self._others(gap) if others is None else others
            story.title = make_title([member.text for _, member in ranked], [each.text for each in others])

    def view(self, gap: TrackedGap) -> Gap:
        assert gap.status is not None
        evidence, traffic = gap.evidence, self._traffic
        counts, (baseline, source) = traffic.counts(gap), traffic.sourced_baseline(gap)
        expected = traffic.expected_rate(gap)
        by_count = source is BaselineSource.STAND_IN
        avoidable = counts.failures if by_count else (expected - baseline) * counts.total
        low, high = wilson(*counts)
        first_seen = traffic.now if evidence.first_seen is None else evidence.first_seen
        decision = gap.decision or Decision()
        words = describe if traffic.source is VerdictSource.GIVEN else describe_inferred
        return Gap(
            id=gap.id,
            kind=gap.story.kind,
            subject=gap.story.subject,
            verdict_source=traffic.source,
            context_hash=traffic.context_hash,
            context=traffic.context,
            title=gap.title,
            description=words(gap, counts, baseline, source) + (_IMPORTED if decision.imported else ""),
            category=gap.category,
            severity=confirmation.severity(evidence.failures, self._config.gaps),
            status=gap.status,
            regressed=gap.regressed,
            failure_count=evidence.failures,
            outcome_count=evidence.outcomes,
            session_count=min(len(evidence.sessions), gap.size),
            failure_rate=round(counts.rate, 3),
            failure_rate_interval=(round(low, 3), round(high, 3)),
            baseline_rate=round(baseline, 3),
            baseline_source=source,
            expected_rate=round(expected, 3),
            avoidable_failures=max(0, round(avoidable)),
            negative_attribution_sum=round(evidence.negative_attribution, 4),
            low_confidence_count=evidence.low_confidence,
            examples=gap.story.examples,
            causes=find_causes(evidence, gap.story.elsewhere),
            onset=utc(gap.onset or max(first_seen, gap.story.onset or first_seen)),
            first_seen=utc(first_seen),
            last_seen=utc(first_seen if evidence.last_seen is None else evidence.last_seen),
            confirmed_at=None if gap.confirmed_at is None else utc(gap.confirmed_at),
            solutions=with_applied(gap.solutions, gap.applied, self._config.solutions.max_solutions),
            snooze=decision.snooze,
            escalated=gap.escalated,
            resolved_in=decision.release,
            out_of_scope_elsewhere=decision.out_of_scope,
        )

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
