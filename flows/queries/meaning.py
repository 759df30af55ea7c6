"""Search by meaning: the gaps, clusters and emerging topics that lie near a text's vector."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial

from msgspec.structs import replace

from openworld.flows.queries.emerging import Emerged
from openworld.flows.store import GapFilter, GapOrder, Reader, Slice
from openworld.flows.store.read.gaps import learnings
from openworld.operators.advice.placing import ContextVectors
from openworld.schemas.advice import Found
from openworld.schemas.gap import CauseKind, Kind
from openworld.schemas.novelty import EmergingTopic
from openworld.schemas.update import Region
from openworld.schemas.vector import Vector, unpack

NEAR = 0.25  # the likeness to a centre from which a text is about it. Higher hides what one word should find
_WORDED = 200  # the worst gaps, whose errors, subjects and learnings are embedded for a search


def names_gaps(wanted: GapFilter) -> bool:
    """Whether a filter asks for something that only a gap has."""
    return any((wanted.statuses, wanted.severities, wanted.categories, wanted.kinds, wanted.release))


def near_in_meaning(
    reader: Reader,
    text: str,
    embedders: Mapping[str, Callable[[str], Vector]],
    wanted: GapFilter,
    emerged: Sequence[Emerged],
    limit: int,
) -> list[Found]:
    """`embedders` holds the model of each context to search."""
    vectors = {context_hash: embed(text) for context_hash, embed in embedders.items()}
    gap_ids = reader.gap_ids(wanted) & reader.gap_ids(GapFilter(kinds=[Kind.TOPIC]))
    centres: list[tuple[Vector, str, Region | Emerged]] = [
        (unpack(region.centre), context_hash, region)
        for context_hash, vector in vectors.items()
        for region in reader.vectors.regions(context_hash)
        if (region.id in gap_ids if region.is_gap else not names_gaps(wanted))
        and len(region.centre) == 2 * len(vector)  # ready vectors may come from another model
    ]
    centres += [
        (each.centre[:length], context_hash, each)
        for each in emerged
        if (context_hash := each.topic.context_hash) in vectors
        and len(each.centre) == (length := len(vectors[context_hash])) + length % 2
    ]
    centres += [
        (embedders[context](words), context, region)
        for words, context, region in _wordings(reader, wanted)
        if context in embedders
    ]

    @cache
    def metric(context_hash: str) -> ContextVectors:
        space = reader.vectors.space(context_hash)
        assert space is not None
        return ContextVectors(space)

    centres.sort(key=lambda each: -float(each[0] @ vectors[each[1]]))
    found = [
        _found(reader, context_hash, topic, round(min(float(centre @ vectors[context_hash]), 1.0), 4))
        for centre, context_hash, topic in centres[: 4 * limit]  # a gap may come several times
        if metric(context_hash).space.vector_length == len(vectors[context_hash])
        and metric(context_hash).likeness(centre, vectors[context_hash]) >= NEAR
    ]
    best = {each.id: each for each in reversed(found)}
    return sorted(best.values(), key=lambda each: (-each.similarity, each.id))[:limit]


def _wordings(reader: Reader, wanted: GapFilter) -> Iterator[tuple[str, str, Region]]:
    """Yield what gaps are about besides their requests, each with its context and its region."""
    gaps = reader.gap_page(replace(wanted, words=""), GapOrder.WORST, Slice(_WORDED)).items
    contexts = {gap.context_hash for gap in gaps}
    regions = {each.id: each for context in contexts for each in reader.vectors.regions(context)}
    for gap in gaps:
        errors = [cause.value for cause in gap.causes if cause.kind is CauseKind.ERROR]
        texts = [gap.subject, *errors[:1], *learnings(gap)] if gap.id in regions else []
        yield from ((text, gap.context_hash, regions[gap.id]) for text in dict.fromkeys(texts) if text)


def _found(reader: Reader, context_hash: str, near: Region | Emerged, similarity: float) -> Found:
    topic = near.topic if isinstance(near, Emerged) else near
    found = partial(Found, id=topic.id, context_hash=context_hash, similarity=similarity, gap_id=topic.gap_id)
    if isinstance(topic, EmergingTopic):
        return found(kind="emerging", title=topic.title, size=topic.outcome_count, status=None)
    if topic.is_gap:
        gap = reader.gap_in(context_hash, topic.id)
        return found(kind="gap", title=gap.title, size=gap.failure_count, status=gap.status)
    cluster = reader.cluster_in(context_hash, topic.id)
    return found(
        kind="cluster", title=next(iter(cluster.examples), ""), size=cluster.member_count, status=None
    )
