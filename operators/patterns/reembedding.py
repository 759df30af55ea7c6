"""Moves a context's patterns to another pipeline: each vector is made again from its request."""

from collections.abc import Iterable, Iterator, Mapping

from msgspec.structs import replace

from openworld.operators.patterns.collection import CollectionState
from openworld.operators.patterns.samples import Pool
from openworld.operators.vectors.likeness import Likeness
from openworld.operators.vectors.space import Space
from openworld.operators.vectors.table import VectorTable
from openworld.schemas.knowledge import Report
from openworld.schemas.pattern import Learned


def held_requests(book: CollectionState, pools: Iterable[Pool]) -> Iterator[str]:
    yield from (sample.request for pattern in book.patterns.values() for sample in pattern.support.samples)
    yield from (note.sample.request for pool in pools for note in pool.notes.values())


def move_patterns(book: CollectionState, pools: Iterable[Pool], space: Space) -> None:
    book.likeness, book.by_words, book.centres = Likeness(background=space.background), False, VectorTable()
    for key, pattern in book.patterns.items():
        support = pattern.support
        support.vectors = space.table({sample.number: sample.request for sample in support.samples})
        book.centres.put(key, support.centre)
    for pool in pools:
        pool.vectors = space.table({number: note.sample.request for number, note in pool.notes.items()})


def moved_pattern(learned: Learned, space: Space) -> Learned:
    return replace(learned, vector=space.vectors([learned.pattern.instance.request]).astype("<f2").tobytes())


def moved_reports(reports: Mapping[str, Report], space: Space) -> dict[str, Report]:
    """They become edition 0, so that any which their origins make themselves replaces them."""
    return {
        origin: replace(
            report, edition=0, patterns=frozenset(moved_pattern(p, space) for p in report.patterns)
        )
        for origin, report in reports.items()
    }
