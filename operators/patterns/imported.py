"""Put other deployments' patterns in a context's collection, with the sum of what each of them counted."""

from collections.abc import Mapping

import msgspec
from msgspec.structs import replace

from openworld.operators.patterns.collection import PatternCollection
from openworld.operators.patterns.samples import Sample
from openworld.operators.patterns.support import MAX_VISITS
from openworld.operators.patterns.tracked import Rivals, Summary, TrackedPattern
from openworld.operators.vectors.space import Space
from openworld.schemas.knowledge import Report
from openworld.schemas.pattern import Fragment, Learned, PatternType, Stance
from openworld.schemas.vector import pack, unit, unpack


def adopt(old: Mapping[str, Report], new: Mapping[str, Report], collection: PatternCollection) -> None:
    """Follow the other deployments' reports from `old` to `new`."""
    before, after = _variants(old), _variants(new)
    for pattern in collection:
        shown = before.get(pattern.id, [])[:1]
        if shown and shown != after.get(pattern.id, [])[:1] and _is_only_imported(pattern, shown[0]):
            collection.drop(pattern)  # to be adopted again as it is reported now, if it still is
        elif pattern.imported_occurrences:
            pattern.imported_occurrences = pattern.imported_sessions = 0
            collection.touch(pattern)
    held = {pattern.id: pattern for pattern in collection}
    for id_, variants in after.items():
        learned = variants[0]
        if (home := held.get(id_) or _same_workflow(learned, collection)) is None:
            collection.add(home := adopted(collection.next_key(), learned))
        home.imported_occurrences += sum(each.pattern.occurrences for each in variants)
        home.imported_sessions += sum(each.pattern.session_count for each in variants)
        home.support.last_seen = max(home.support.last_seen, learned.pattern.last_seen.timestamp())
        collection.recentre(home)
    for pattern in collection:
        if not pattern.occurrences:
            collection.drop(pattern)


def adopted(key: int, learned: Learned) -> TrackedPattern:
    """Only its instance is known to be one user's, so only that is quoted here."""
    reported, instance, detour = learned.pattern, learned.pattern.instance, learned.pattern.detour
    detours = {detour.tool: (detour.failures, detour.outcomes)} if detour else {}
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
    pattern.support.keep(sample, unit(unpack(learned.vector)))
    pattern.support.visits = {(0, user_id): 0 for user_id in reported.users[-MAX_VISITS:]}
    return pattern


def moved_reports(reports: Mapping[str, Report], space: Space) -> dict[str, Report]:
    """Embed their patterns again. They become edition 0, so any that their origins make replaces them."""

    def moved(learned: Learned) -> Learned:
        return replace(learned, vector=pack(space.vectors([learned.pattern.instance.request])))

    return {
        origin: replace(report, edition=0, patterns=frozenset(map(moved, report.patterns)))
        for origin, report in reports.items()
    }


def _variants(reports: Mapping[str, Report]) -> dict[str, list[Learned]]:
    """Return each pattern as each origin reports it, beginning with the variant to show."""

    def weight(learned: Learned) -> tuple[bool, int, bytes]:
        pattern = learned.pattern
        return pattern.status is Stance.CONTRADICTED, pattern.occurrences, msgspec.msgpack.encode(learned)

    variants: dict[str, list[Learned]] = {}
    for report in reports.values():
        once = {each.pattern.id: each for each in sorted(report.patterns, key=weight)}
        for id_, learned in once.items():
            variants.setdefault(id_, []).append(learned)
    return {id_: sorted(variants[id_], key=weight, reverse=True) for id_ in sorted(variants)}


def _same_workflow(learned: Learned, collection: PatternCollection) -> TrackedPattern | None:
    """Deployments find the same workflow apart, each under its own id. It should read as one."""
    steps = learned.pattern.tools
    near = collection.near(unit(unpack(learned.vector)), PatternType.WORKFLOW) if steps else []
    return next((each for each in near if each.steps == steps), None)


def _is_only_imported(pattern: TrackedPattern, reported: Learned) -> bool:
    contradictions = set(pattern.contradictions)
    return not pattern.support.occurrences and contradictions <= set(reported.pattern.contradictions)
