"""The groups of outcomes that are tested. They are drawn without a look at which side failed."""

from collections.abc import Iterator
from typing import NamedTuple

import faiss
import numpy as np

from openworld.operators.comparison.sample import Rows, Sample, codes, split
from openworld.schemas.comparison import ChangeKind
from openworld.schemas.gap import CauseKind
from openworld.schemas.vector import unit

FEWEST = 10  # outcomes in a group. No smaller one could stand out
FEWEST_FAILURES = 5  # with an error or a signal, for the same reason
MOST_ERRORS = 100  # the most frequent ones are tested. Each costs as much as all outcomes do
NEARLY_ALL = 0.9  # a tool or an attribute of this share of outcomes would repeat the overall change
COVER = 12  # neighbourhoods of each size that hold a request: a closer fit to a topic, against time
MOST_CENTRES = 2_000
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
    failed: np.ndarray | None = None  # by row of the sample, where only some failures count


def groups(sample: Sample) -> list[Group]:
    """The first is the whole sample."""
    everything, contexts = np.arange(len(sample)), split(sample.context)
    found = [Group(ChangeKind.OVERALL, "all outcomes", everything), *_ways_to_fail(sample, everything)]
    parts = [*_traits(sample), *(topic for rows in contexts for topic in _topics(sample, rows))]
    for rows in contexts if len(contexts) > 1 else ():
        names = dict.fromkeys(pair for row in rows for pair in sample.outcomes[row].context.items())
        parts.append(Group(ChangeKind.CONTEXT, " ".join(map("=".join, sorted(names))) or "(default)", rows))
    return found + [part for part in parts if len(part.rows) >= FEWEST]


def _traits(sample: Sample) -> Iterator[Group]:
    for (kind, value), rows in sample.traits.items():
        if kind in _KINDS and len(rows) < NEARLY_ALL * len(sample) and sample.has_both_sides(rows):
            is_named = kind in (CauseKind.TOOL, CauseKind.ATTRIBUTE)
            yield Group(_KINDS[kind], value if is_named else f"{kind}={value}", rows)


def _ways_to_fail(sample: Sample, everything: Rows) -> Iterator[Group]:
    failures = {t: rows[sample.failed[rows]] for t, rows in sample.traits.items() if t[0] in _WAYS_TO_FAIL}
    for kind, value in sorted(failures, key=lambda trait: -len(failures[trait]))[:MOST_ERRORS]:
        if len(rows := failures[kind, value]) >= FEWEST_FAILURES:
            yield Group(_WAYS_TO_FAIL[kind], value, everything, np.isin(everything, rows))


def _topics(sample: Sample, rows: Rows) -> Iterator[Group]:
    """Yield the nearest 1, 2, 3, 4, 6, 8... distinct requests around those that failed, up to half."""
    requests = [rows[part] for part in split(codes(sample.outcomes[row].text for row in rows))]
    requests = [requests[n] for n in np.random.default_rng(0).permutation(len(requests))]
    requests.sort(key=lambda part: len(part) < FEWEST)  # a frequent request is sure to be a centre
    points = sample.points[[part[0] for part in requests]]
    copies, failures = np.array([(len(part), sample.failed[part].sum()) for part in requests]).T
    sizes = np.unique(np.round(2 ** np.arange(0, np.log2(len(points) / 2) + 0.01, 0.5)).astype(int))
    failing = points[failures > 0]
    if not len(sizes) or not len(failing):
        return
    seeds = failing[:MOST_CENTRES]
    alike, closest = faiss.knn(seeds, failing, min(CORE, len(failing)), faiss.METRIC_INNER_PRODUCT)
    means = unit((failing[closest] * (alike >= RELATED)[..., None]).sum(axis=1))
    for centres, tried in ((seeds, sizes[sizes <= CORE]), (means, sizes[sizes > CORE])):
        likenesses = (
            row for n in range(0, len(centres), _BATCH) for row in centres[n : n + _BATCH] @ points.T
        )
        for number, likeness in enumerate(likenesses):
            related = np.flatnonzero(likeness >= RELATED)
            related = related[np.argsort(-likeness[related], kind="stable")]
            for size in tried[tried * number <= COVER * len(points)]:
                chosen = related[:size]
                if len(chosen) > size / 2**0.5 and copies[chosen].sum() >= FEWEST:
                    yield Group(ChangeKind.TOPIC, "", np.concatenate([requests[n] for n in chosen]))
