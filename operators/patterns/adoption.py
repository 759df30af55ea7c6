"""A pattern that another deployment found, as one of this context's."""

import numpy as np

from openworld.operators.patterns.samples import Sample
from openworld.operators.patterns.support import Visit
from openworld.operators.patterns.tracked import Rivals, Summary, TrackedPattern
from openworld.schemas.pattern import Fragment, Learned, Stance
from openworld.schemas.vector import unit


def adopted(key: int, learned: Learned) -> TrackedPattern:
    """Only its instance is known to be one user's, so only that is quoted here."""
    reported, instance = learned.pattern, learned.pattern.instance
    detours = (
        {reported.detour.tool: (reported.detour.failures, reported.detour.outcomes)}
        if reported.detour
        else {}
    )
    pattern = TrackedPattern(
        key=key,
        id=reported.id,
        slug=reported.slug,
        type=reported.type,
        summary=Summary(
            instance, reported.topic, (), reported.repeated_tools, reported.automatable, learned.near, due=1
        ),
        steps=reported.tools,
        habit=reported.habit,
        owner=instance.user_id if reported.habit else None,
        phrase=reported.phrase,
        rivals=Rivals(reported.failure_count, reported.other_successes, detours, reported.other_failures),
        contradictions=list(reported.contradictions),
        exceptions=list(reported.exceptions),
        vindications=[] if reported.status is Stance.CONTRADICTED else None,
        siblings=list(reported.siblings),
    )
    fragment = Fragment(reported.type, related=instance.related) if instance.from_fragment else None
    words = instance.request, instance.tools, instance.claim, instance.response
    sample = Sample(0, "", reported.last_seen.timestamp(), 0, instance.user_id, *words, fragment=fragment)
    pattern.support.keep(sample, unit(np.frombuffer(learned.vector, "<f2")))
    for user_id in reported.users:
        pattern.support.note_visit(Visit(0, user_id))
    return pattern
