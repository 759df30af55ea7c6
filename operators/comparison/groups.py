"""The groups of outcomes that are tested. They are drawn without a look at which side failed."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from openworld.operators.comparison.matching import Matching
from openworld.operators.comparison.sample import Rows, Sample, split
from openworld.schemas.comparison import ChangeKind
from openworld.schemas.gap import CauseKind
from openworld.schemas.vector import unit

FEWEST = 10  # outcomes in a group. No smaller one could stand out
FEWEST_FAILURES = 5  # with an error or a signal, for the same reason
MOST_ERRORS = 100  # the most frequent ones are tested. Each costs as much as all outcomes do
NEARLY_ALL = 0.9  # a tool or an attribute of this share of outcomes would repeat the overall change
COVER = 8  # neighbourhoods of each size that hold a request: a closer fit to a topic, against time
MOST_CENTRES = 500
SHARPNESS = 4  # the power of its likeness by which a failure pulls a centre. Lower merges near topics
RELATED = 0.25  # the likeness to its centre below which a request is on another topic


class Group(NamedTuple):
    kind: ChangeKind
    title: str  # a topic gets its title once it is reported
    rows: Rows
    counted: np.ndarray | None = None  # by row of the sample, in place of all failures
    among: np.ndarray | None = None  # marks the outcomes that its own are set against, if not all


def groups(matching: Matching) -> list[Group]:
    """The first holds all the outcomes that were matched."""
    sample, contexts = matching.sample, split(matching.sample.context, matching.rows)
    parts = [*_facts(matching), *(topic for rows in contexts for topic in _topics(sample, rows))]
    for rows in contexts if len(contexts) > 1 else ():
        names = {pair for row in rows for pair in sample.outcomes[row].context.items()}
        parts.append(Group(ChangeKind.CONTEXT, " ".join(map("=".join, sorted(names))) or "(default)", rows))
    whole = Group(ChangeKind.OVERALL, "all outcomes", matching.rows)
    return [whole, *_ways_to_fail(matching), *(part for part in parts if len(part.rows) >= FEWEST)]


def _facts(matching: Matching) -> Iterator[Group]:
    for (kind, value), rows in matching.facts.items():
        if len(rows) < NEARLY_ALL * len(matching.rows) and matching.sample.has_both_sides(rows):
            if kind in (CauseKind.TOOL, CauseKind.ATTRIBUTE):
                yield Group(ChangeKind(kind), value, rows)
            elif kind in (CauseKind.STRATEGY, CauseKind.LEARNING):
                yield Group(ChangeKind.ATTRIBUTE, f"{kind}={value}", rows)


def _ways_to_fail(matching: Matching) -> Iterator[Group]:
    sample, kinds = matching.sample, (CauseKind.ERROR, CauseKind.SIGNAL)
    failures = {fact: rows[sample.failed[rows]] for fact, rows in matching.facts.items() if fact[0] in kinds}
    for kind, value in sorted(failures, key=lambda fact: -len(failures[fact]))[:MOST_ERRORS]:
        if len(rows := failures[kind, value]) >= FEWEST_FAILURES:
            yield Group(ChangeKind(kind), value, matching.rows, sample.mask(rows))


def _topics(sample: Sample, rows: Rows) -> Iterator[Group]:
    """Yield the nearest 1, 2, 3, 4, 6, 8... distinct requests around those that failed, up to half."""
    _, first, request, copies = np.unique(
        sample.text[rows], return_index=True, return_inverse=True, return_counts=True
    )
    points = sample.points[rows[first]]
    by_request, starts = rows[np.argsort(request, kind="stable")], np.cumsum(copies) - copies
    sizes = np.unique(np.round(2 ** np.arange(0, np.log2(len(points) / 2) + 0.01, 0.5)).astype(int))
    failed = np.random.default_rng(0).permutation(np.unique(request[sample.failed[rows]]))
    # A frequent request is a centre as it is. Others move towards the failures near them, to fit their topic.
    seeds = failed[np.argsort(copies[failed] < FEWEST, kind="stable")][:MOST_CENTRES]
    moved = unit(np.maximum(points[seeds] @ points[failed].T, 0) ** SHARPNESS @ points[failed])
    centres = np.where(copies[seeds, None] < FEWEST, moved, points[seeds])
    for number, likeness in enumerate(centres @ points.T if len(sizes) else ()):
        wanted = sizes[sizes * number <= COVER * len(points)]
        near = _related(likeness, wanted[-1])
        # The rows of the nearest requests in order, so that each neighbourhood is a slice of them.
        counts = copies[near]
        ends = np.cumsum(counts)
        found = by_request[np.repeat(starts[near] - ends + counts, counts) + np.arange(counts.sum())]
        for size in wanted[len(near) > wanted / 2**0.5].tolist():
            yield Group(ChangeKind.TOPIC, "", found[: ends[:size][-1]])


def _related(likeness: np.ndarray, count: int) -> Rows:
    related = np.flatnonzero(likeness >= RELATED)
    if len(related) > count:  # quicker than sorting them all
        related = related[likeness[related] >= np.partition(likeness[related], -count)[-count]]
    return related[np.argsort(-likeness[related], kind="stable")[:count]]
