"""Turn a tracked gap into what people read: title, examples, causes and description."""

from math import ceil

from openworld.operators.common.examples import pick_examples
from openworld.operators.common.member import shares
from openworld.operators.common.rates import wilson
from openworld.operators.common.titles import make_title
from openworld.operators.gaps import confirmation
from openworld.operators.gaps.causes import find_causes
from openworld.operators.gaps.decision import Decision
from openworld.operators.gaps.tracked import TrackedGap
from openworld.operators.gaps.traffic import Traffic
from openworld.operators.gaps.window import Counts
from openworld.operators.solutions.ranking import with_applied
from openworld.operators.topics.past import recall
from openworld.operators.topics.recent import NO_TOPIC
from openworld.schemas.config import Config
from openworld.schemas.gap import Category, Gap
from openworld.schemas.time import utc

OTHER_TRAFFIC = 256  # outcomes sampled, to tell a gap's words and traits from everyone's

OUTAGE_TITLE = "failures across all topics"
_IMPORTED = " A person in another deployment dismissed this topic."

_DESCRIPTIONS = {
    Category.NOVEL_DOMAIN: 'The agent has never handled "{}" well',
    Category.REGRESSION: 'The agent used to handle "{}", and now fails',
    Category.NEGATIVE_IMPACT: 'A learning makes the agent worse at "{}"',
    Category.INJECTION_FAILURE: 'The agent ignores the learning injected for "{}"',
    Category.EXTRACTION_FAILURE: 'The agent cannot learn from its outcomes on "{}"',
}


class Reporter:
    def __init__(self, traffic: Traffic, config: Config) -> None:
        self._traffic = traffic
        self._space = traffic.topics.space
        self._config = config

    def retell(self, gap: TrackedGap) -> None:
        """Bring the story up to date. Callers go by counts, never by batches, so a replay agrees."""
        evidence, story = gap.evidence, gap.story
        story.due = gap.size + ceil(gap.size / (8 if gap.confirmed_at is not None else 2))
        if not evidence.members:
            return
        others = self._space.recent.sample_outside(gap.topic, OTHER_TRAFFIC)
        typicality = evidence.typicality()
        ranked = sorted(zip(typicality, evidence.members, strict=True), key=lambda pair: -pair[0])
        story.title = make_title([member.text for _, member in ranked], [member.text for member in others])
        story.examples = pick_examples(evidence.members, typicality)
        story.elsewhere = {
            trait: share for trait, share in shares(others).items() if trait in evidence.traits
        }
        if self._traffic.is_outage(gap):
            story.title, story.handled_before, story.everywhere = OUTAGE_TITLE, True, True
        elif self._shows_its_onset(gap) and (past := recall(self._space, gap.topic)):
            story.onset, story.handled_before = past

    def view(self, gap: TrackedGap) -> Gap:
        assert gap.status is not None
        evidence, traffic = gap.evidence, self._traffic
        counts, baseline = traffic.counts(gap), traffic.baseline(gap)
        low, high = wilson(*counts)
        first_seen = traffic.now if evidence.first_seen is None else evidence.first_seen
        decision = gap.decision or Decision()
        return Gap(
            id=gap.id,
            context_hash=traffic.context_hash,
            context=traffic.context,
            title=gap.title,
            description=_describe(gap, counts, baseline) + (_IMPORTED if decision.imported else ""),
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

    def _shows_its_onset(self, gap: TrackedGap) -> bool:
        """Once its first failures are forgotten, a later burst would pass for its beginning."""
        if gap.topic == NO_TOPIC or gap.resolved_at is not None:
            return False
        return gap.story.onset is None or not self._traffic.topics.is_settled(gap.topic)


def _describe(gap: TrackedGap, counts: Counts, baseline: float) -> str:
    title = gap.title
    if gap.evidence.failures == 0:
        return f'{gap.unscored} unscored requests about "{title}" are unlike any known to be handled.'
    headline = (
        _DESCRIPTIONS[gap.category] if gap.confirmed_at is not None else 'Requests about "{}" have failed'
    )
    if gap.story.everywhere:
        headline = "The context was healthy, and began to fail everywhere at once"
    if counts.total == 0:
        return f"{headline.format(title)}. It has no outcome in the current window."
    return (
        f"{headline.format(title)}: {counts.failures} of {counts.total} outcomes in the window failed "
        f"({counts.rate:.0%}), against a baseline of {baseline:.0%}."
    )
