"""The groups of outcomes that are tested. They are drawn without a look at which side failed."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from openworld.operators.comparison.sample import Rows, Sample, nearest, split
from openworld.schemas.comparison import ChangeKind
from openworld.schemas.gap import CauseKind
from openworld.schemas.vector import unit

FEWEST = 10  # outcomes in a group. No smaller one could stand out
FEWEST_FAILURES = 5  # with an error or a signal, for the same reason
MOST_ERRORS = 100  # the most frequent ones are tested. Each costs as much as all outcomes do
NEARLY_ALL = 0.9  # a tool or an attribute of this share of outcomes would repeat the overall change
COVER = 8  # neighbourhoods of each size that hold a request: a closer fit to a topic, against time
MOST_CENTRES = 800
CORE = 16  # a larger neighbourhood lies around the mean of this many failures, which is truer than one
RELATED = 0.25  # the likeness to its centre below which a request is on another topic

_BATCH = 128  # centres in one product
_KINDS = {
    CauseKind.TOOL: ChangeKind.TOOL,
    CauseKind.ATTRIBUTE: ChangeKind.ATTRIBUTE,
    CauseKind.STRATEGY: ChangeKind.ATTRIBUTE,
    CauseKind.LEARNING: ChangeKind.ATTRIBUTE,
}
_WAYS_TO_FAIL = {CauseKind.ERROR: ChangeKind.ERROR, CauseKind.SIGNAL: ChangeKind.SIGNAL}


class Group(NamedTuple):
    kind: ChangeKind
    title: str  # a topic gets its title once it is reported
    rows: Rows
    counted: np.ndarray | None = None  # by row of the sample, in place of all failures
    among: np.ndarray | None = None  # marks the outcomes that its own are set against, if not all


def groups(sample: Sample) -> list[Group]:
    """The first is the whole sample."""
    everything, contexts = np.arange(len(sample)), split(sample.context)
    found = [Group(ChangeKind.OVERALL, "all outcomes", everything), *_ways_to_fail(sample, everything)]
    parts = [*_facts(sample), *(topic for rows in contexts for topic in _topics(sample, rows))]
    for rows in contexts if len(contexts) > 1 else ():
        names = dict.fromkeys(pair for row in rows for pair in sample.outcomes[row].context.items())
        parts.append(Group(ChangeKind.CONTEXT, " ".join(map("=".join, sorted(names))) or "(default)", rows))
    return found + [part for part in parts if len(part.rows) >= FEWEST]


def _facts(sample: Sample) -> Iterator[Group]:
    for (kind, value), rows in sample.facts.items():
        if kind in _KINDS and len(rows) < NEARLY_ALL * len(sample) and sample.has_both_sides(rows):
            is_named = kind in (CauseKind.TOOL, CauseKind.ATTRIBUTE)
            yield Group(_KINDS[kind], value if is_named else f"{kind}={value}", rows)


def _ways_to_fail(sample: Sample, everything: Rows) -> Iterator[Group]:
    failures = {t: rows[sample.failed[rows]] for t, rows in sample.facts.items() if t[0] in _WAYS_TO_FAIL}
    for kind, value in sorted(failures, key=lambda fact: -len(failures[fact]))[:MOST_ERRORS]:
        if len(rows := failures[kind, value]) >= FEWEST_FAILURES:
            yield Group(_WAYS_TO_FAIL[kind], value, everything, np.bincount(rows, minlength=len(sample)) > 0)


def _topics(sample: Sample, rows: Rows) -> Iterator[Group]:
    """Yield the nearest 1, 2, 3, 4, 6, 8... distinct requests around those that failed, up to half."""
    _, first, request, copies = np.unique(
        sample.text[rows], return_index=True, return_inverse=True, return_counts=True
    )
    points = sample.points[rows[first]]
    by_request, starts = rows[np.argsort(request, kind="stable")], np.cumsum(copies) - copies
    sizes = np.unique(np.round(2 ** np.arange(0, np.log2(len(points) / 2) + 0.01, 0.5)).astype(int))
    failed = np.random.default_rng(0).permutation(np.unique(request[sample.failed[rows]]))
    if not len(sizes) or not len(failed):
        return
    failed = failed[np.argsort(copies[failed] < FEWEST, kind="stable")]  # frequent requests are centres first
    failing = points[failed]
    seeds = failing[:MOST_CENTRES]
    alike = seeds @ failing.T
    is_core = np.zeros(alike.shape, bool)
    np.put_along_axis(is_core, nearest(alike, min(CORE, len(failing))), values=True, axis=1)
    means = unit((is_core & (alike >= RELATED)).astype(np.float32) @ failing)
    for centres, tried in ((seeds, sizes[sizes <= CORE]), (means, sizes[sizes > CORE])):
        likenesses = (
            row for n in range(0, len(centres), _BATCH) for row in centres[n : n + _BATCH] @ points.T
        )
        for number, likeness in enumerate(likenesses):
            wanted = tried[tried * number <= COVER * len(points)]
            if not len(wanted):
                break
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
