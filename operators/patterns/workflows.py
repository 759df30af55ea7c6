"""Similar requests that one sequence of tools handles well."""

from openworld.operators.patterns.collection import PatternCollection
from openworld.operators.patterns.samples import Note
from openworld.operators.patterns.tracked import TrackedPattern
from openworld.schemas.pattern import PatternType
from openworld.schemas.vector import Vector

MIN_STEPS, MAX_STEPS = 2, 16


def observe(note: Note, vector: Vector, collection: PatternCollection) -> None:
    """Count a scored outcome for the workflow that it followed, and against the others on its topic."""
    sample = note.sample
    if not sample.tools or sample.failed is None:
        return
    steps, near = sample.steps, collection.near(vector, PatternType.WORKFLOW)
    for pattern in near:
        _weigh(pattern, note, vector, collection)
    if sample.failed or not MIN_STEPS <= len(steps) <= MAX_STEPS:
        return
    followed = next((pattern for pattern in near if pattern.steps == steps), None)
    if followed := followed or _akin(steps, vector, collection):
        collection.agree(followed, sample, vector)
        note.supports.append(followed.key)
    else:
        _propose(note, vector, collection)


def _akin(steps: tuple[str, ...], vector: Vector, collection: PatternCollection) -> TrackedPattern | None:
    """Reach further for a paraphrase, or each wording of one request would get a workflow of its own."""
    further = collection.near(vector, PatternType.WORKFLOW, collection.akin)
    return next((pattern for pattern in further if pattern.steps == steps and pattern.is_unrivalled), None)


def _propose(note: Note, vector: Vector, collection: PatternCollection) -> None:
    sample, steps, pool = note.sample, note.sample.steps, collection.recent
    twins = [
        each
        for each in pool.near(vector, collection.alike)
        if each.sample.failed is False
        and each.sample.tools[-1:] == steps[-1:]  # which is quicker to tell
        and each.sample.steps == steps
        and abs(each.sample.time - sample.time) < collection.lifetime
    ]
    if pattern := collection.propose(twins, note, vector, habit=None):
        for each in pool.near(pattern.support.centre, collection.alike):
            if each.sample.tools and each.sample.failed is not None:
                _weigh(pattern, each, pool.vector(each), collection)


def _weigh(pattern: TrackedPattern, note: Note, vector: Vector, collection: PatternCollection) -> None:
    """Count an outcome in a workflow's rivals. One from a fragment may have no steps to compare."""
    is_followed = pattern.steps == note.sample.steps
    if pattern.steps and (is_followed or collection.fit(pattern, vector) >= pattern.summary.near):
        if pattern.is_listed:  # an unlisted one stays unlisted, so it needs no review
            collection.touch(pattern)
        pattern.rivals.weigh(note.sample, pattern.steps)
        note.weighed_by.append(pattern.key)
