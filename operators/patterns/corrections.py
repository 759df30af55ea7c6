"""Correction arcs: a request, an explicit correction, and an accepted revision."""

from openworld.operators.patterns import claims
from openworld.operators.patterns.claims import Relation
from openworld.operators.patterns.collection import PatternCollection
from openworld.operators.patterns.samples import Sample
from openworld.operators.patterns.tracked import TrackedPattern
from openworld.schemas.pattern import Habit, PatternType
from openworld.schemas.vector import Vector


def observe(sample: Sample, vector: Vector, collection: PatternCollection) -> None:
    """Count an arc for the rule that it agrees with, or make it one, and mark those that it goes against."""
    near = collection.near(vector, PatternType.CORRECTION)
    relations = {pattern.key: relation(pattern, sample) for pattern in near}
    agreeing = (pattern for pattern in near if relations[pattern.key] is Relation.AGREES)
    own = next((pattern for pattern in agreeing if pattern.is_refinement == sample.refines), None)
    # A user who repeats their own correction does not contradict other users' rules again.
    known = own is not None and sample.user_id in own.users
    if own is None:
        own = collection.found(PatternType.CORRECTION, [(sample, vector)])
    else:
        collection.agree(own, sample, vector)
    if sample.refines:  # a change of detail contradicts no rule
        return

    against = [each for each in near if relations[each.key] is Relation.DISAGREES and each.is_listed]
    for pattern in (*against, *_others_against(sample, vector, collection)):
        if not known or sample.user_id in pattern.users:
            collection.contradict(pattern, sample, own)


def weigh(claim: str | None, vector: Vector, collection: PatternCollection) -> None:
    """Count a request against the refinements that similar ones needed, unless it needed them too."""
    for pattern in collection.near(vector, PatternType.CORRECTION):
        if pattern.is_refinement and not (
            claim and claims.relate(claim, pattern.summary.instance.claim or "") is Relation.AGREES
        ):
            if pattern.is_listed:
                collection.touch(pattern)
            pattern.rivals.successes += 1


def relation(pattern: TrackedPattern, sample: Sample) -> Relation:
    """The pattern's own wording decides first, and then its other samples'."""
    assert sample.claim
    wordings = [pattern.summary.instance.claim, *(each.claim for each in pattern.support.samples)]
    found = (claims.relate(sample.claim, wording) for wording in wordings if wording)
    # People word one implication in many ways, so for fragments it is enough that the observations match.
    noted = sample.fragment and pattern.summary.instance.from_fragment
    default = Relation.AGREES if noted else Relation.UNRELATED
    return next((each for each in found if each is not Relation.UNRELATED), default)


def _others_against(sample: Sample, vector: Vector, collection: PatternCollection) -> list[TrackedPattern]:
    """Workflows with a tool that the arc refuses, and its user's preferences for something else."""
    assert sample.claim
    workflows = [
        pattern
        for pattern in collection.near(vector, PatternType.WORKFLOW)
        if any(claims.refuses_tool(sample.claim, tool) for tool in pattern.steps)
    ]
    preferences = [
        pattern
        for pattern in (collection.habits_of(sample.user_id) if sample.user_id else ())
        if pattern.habit is Habit.PREFERENCE and relation(pattern, sample) is Relation.DISAGREES
    ]
    return workflows + preferences
