"""Search by meaning: the gaps, clusters and emerging topics whose centres lie near a text's vector."""

from collections.abc import Mapping, Sequence
from functools import cache

from openworld.flows.queries.emerging import Emerged
from openworld.flows.store.read.paged import GapFilter
from openworld.flows.store.vectors import VectorReader
from openworld.operators.advice.placing import ContextVectors
from openworld.schemas.advice import Found
from openworld.schemas.gap import Kind
from openworld.schemas.stored_vectors import Region
from openworld.schemas.vector import Vector, unpack

NEAR = 0.25  # the likeness to a centre from which a text is about it. Higher hides what one word should find


def names_gaps(wanted: GapFilter) -> bool:
    """Whether a filter asks for something that only a gap has."""
    return any((wanted.statuses, wanted.severities, wanted.categories, wanted.kinds, wanted.release))


def near_in_meaning(
    reader: VectorReader,
    vectors: Mapping[str, Vector],
    wanted: GapFilter,
    emerged: Sequence[Emerged],
    limit: int,
) -> list[Found]:
    """`vectors` holds the text's vector for each context to search, by that context's own model."""
    gap_ids, with_clusters = (
        reader.gap_ids(wanted) & reader.gap_ids(GapFilter(kinds=[Kind.TOPIC])),
        not names_gaps(wanted),
    )
    centres: list[tuple[Vector, str, Region | Emerged]] = [
        (unpack(region.centre), context_hash, region)
        for context_hash, vector in vectors.items()
        for region in reader.regions(context_hash)
        if (region.id in gap_ids if region.is_gap else with_clusters)
        and len(region.centre) == 2 * len(vector)  # ready vectors may come from another model
    ]
    centres += [
        (each.centre[:length], context_hash, each)
        for each in emerged
        if (context_hash := each.topic.context_hash) in vectors
        and len(each.centre) == (length := len(vectors[context_hash])) + length % 2
    ]

    @cache
    def metric(context_hash: str) -> ContextVectors:
        space = reader.space(context_hash)
        assert space is not None
        return ContextVectors(space)

    nearest = sorted(centres, key=lambda each: -float(each[0] @ vectors[each[1]]))[:limit]
    found = [
        _found(reader, context_hash, topic, round(min(float(centre @ vectors[context_hash]), 1.0), 4))
        for centre, context_hash, topic in nearest
        if metric(context_hash).likeness(centre, vectors[context_hash]) >= NEAR
    ]
    return sorted(found, key=lambda each: (-each.similarity, each.id))


def _found(reader: VectorReader, context_hash: str, near: Region | Emerged, similarity: float) -> Found:
    if isinstance(near, Emerged):
        topic = near.topic
        return Found(
            kind="emerging",
            id=topic.id,
            context_hash=context_hash,
            title=topic.title,
            similarity=similarity,
            size=topic.outcome_count,
            status=None,
            gap_id=topic.gap_id,
        )
    if near.is_gap:
        gap = reader.gap_in(context_hash, near.id)
        title, size, status = gap.title, gap.failure_count, gap.status
    else:
        cluster = reader.cluster_in(context_hash, near.id)
        title, size, status = next(iter(cluster.examples), ""), cluster.member_count, None
    return Found(
        kind="gap" if near.is_gap else "cluster",
        id=near.id,
        context_hash=context_hash,
        title=title,
        similarity=similarity,
        size=size,
        status=status,
        gap_id=near.gap_id,
    )
