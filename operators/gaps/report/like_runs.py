"""A behaviour gap beside like runs without the behaviour, which tell a wrong action from a hard request."""

from functools import cached_property

from msgspec.structs import replace

from openworld.operators.behaviors import words
from openworld.operators.gaps.ledger.counts import Counts
from openworld.operators.gaps.ledger.figures import Figures, Trials
from openworld.operators.search import evidence
from openworld.operators.search.rule import Rule
from openworld.operators.window.window import Rows
from openworld.schemas.behavior import Behavior, Condition, Trait

ALIKE = 0.3  # the least likeness of two requests
FEWEST = 10  # runs that make a comparison
OWN, OTHERS = 100, 1000  # runs that are compared, at most
LIKELY = 2.0  # nats. The gap is proven already, and this only asks whether like runs bear it out


def blames_a_setting(rule: Rule) -> bool:
    """Such as one model with one tool: calling the tool is no mistake."""
    return bool(rule.facts) and all(map(words.is_plain_call, rule.conditions))


def occasion(rule: Rule) -> Rule:
    """Return the rule for the runs that could have made the mistake."""
    if blames_a_setting(rule):
        return replace(rule, facts=())
    *setting, mistake = rule.conditions
    return replace(rule, conditions=(*setting, *words.calls_in(mistake)))


class LikeRuns:
    def __init__(self, figures: Figures) -> None:
        self._figures, self._window, self._rule = figures, figures.window, figures.rule

    @cached_property
    def occasions(self) -> Trials:
        """The runs that could have made the mistake, and those that failed."""
        rows = self._figures.until_latest
        rows = rows[occasion(self._rule).matches(self._window)[rows]]
        return Trials(rows, self._figures.failed(rows))

    @cached_property
    def rows(self) -> Rows:
        """The runs that could have made the mistake and did not, on the same or like requests."""
        window, rows = self._window, self.occasions.rows
        others = window.sample(rows[~self._figures.matching[rows]], OTHERS)
        alike = window.point[others] @ window.point[window.sample(self._figures.rated, OWN)].T
        like: Rows = others[alike.max(axis=1, initial=0) >= ALIKE]
        return like if len(like) >= FEWEST else like[:0]

    @cached_property
    def counts(self) -> Counts:
        return self._figures.weighed(self.rows)

    @property
    def is_borne_out(self) -> bool:
        own, like = self._figures.failed(self._figures.rated), self._figures.failed(self.rows)
        return bool(evidence.difference(own.sum(), len(own), like.sum(), len(like)) >= LIKELY)

    @cached_property
    def behavior(self) -> Behavior:
        rule, comes_first = self._rule, self._comes_first()
        if words.is_plain_call(rule.conditions[-1]):  # a call is a mistake only where the request needs none
            has_fix = rule.within is not None and not rule.facts and self.is_borne_out
        else:
            has_fix = self.is_borne_out or not len(self.rows)
        return Behavior(
            conditions=rule.conditions,
            facts=tuple((kind.value, value) for kind, value in rule.facts),
            on_topic=rule.within is not None,
            like_failures=self.counts.failures,
            like_runs=self.counts.total,
            fix=words.fix(rule.conditions, comes_first) if has_fix else None,
            comes_first=comes_first,
        )

    def _comes_first(self) -> bool:
        """Whether runs that make a skipped call usually make it before the one that it goes with."""
        mistake = self._rule.conditions[-1]
        if not (other := words.skipped_with(self._rule.conditions)):
            return True
        before = self._window.behaviors.meeting(Condition(Trait.BEFORE, mistake.tool, other))
        after = self._window.behaviors.meeting(Condition(Trait.BEFORE, other, mistake.tool))
        return bool(before[self.occasions.rows].sum() >= after[self.occasions.rows].sum())
