"""Evidence that someone has already written down. One fragment is enough to propose a pattern."""

from openworld.operators.patterns import corrections
from openworld.operators.patterns.claims import Relation
from openworld.operators.patterns.collection import PatternCollection
from openworld.operators.patterns.samples import Sample
from openworld.operators.patterns.tracked import TrackedPattern
from openworld.schemas.pattern import Habit, PatternType
from openworld.schemas.vector import Vector


def observe(sample: Sample, vector: Vector, collection: PatternCollection) -> None:
    assert sample.fragment
    type_ = sample.fragment.type
    if type_ is PatternType.CORRECTION:
        corrections.observe(sample, vector, collection)
    elif type_ is not None:
        if known := next((each for each in collection.near(vector, type_) if _tells_of(sample, each)), None):
            collection.agree(known, sample, vector)
        else:
            collection.found(
                type_, [(sample, vector)], Habit.PREFERENCE if type_ is PatternType.PERSON else None
            )


def _tells_of(sample: Sample, pattern: TrackedPattern) -> bool:
    if pattern.type is PatternType.WORKFLOW:
        return pattern.steps == sample.steps
    return pattern.owner == sample.user_id and corrections.relation(pattern, sample) is not Relation.DISAGREES
