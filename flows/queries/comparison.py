"""Compares two sets of accepted outcomes, such as two releases in the store."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from threading import Lock

from cachetools import LRUCache
from msgspec.structs import replace

from openworld.flows.embedding import choose_pipeline, load_embedder
from openworld.flows.embedding.pipeline import MULTILINGUAL_MODEL
from openworld.flows.store import Reader, Store, UnknownIdError
from openworld.schemas.comparison import Comparison, Outcomes, Recorded
from openworld.schemas.config import EmbeddingConfig
from openworld.schemas.pipeline import Pipeline
from openworld.schemas.vector import coarse_rows

MOST_OUTCOMES = 10_000  # of one release, so that an answer takes seconds
_KEPT_REPORTS = 8


class Comparer:
    """Compares the releases of one store, and reuses a report until their outcomes change."""

    def __init__(self) -> None:
        self._reports: LRUCache[Hashable, Comparison] = LRUCache(_KEPT_REPORTS)
        self._one_at_a_time = Lock()  # a comparison takes seconds of a core, and hundreds of megabytes

    def compare(self, store: Store, before: str, after: str, context_hash: str | None = None) -> Comparison:
        with self._one_at_a_time, store.reading() as reader:
            key = before, after, context_hash, reader.releases.version([before, after], context_hash)
            if key not in self._reports:
                self._reports[key] = compare_releases(reader, before, after, context_hash)
            return self._reports[key]


def compare_releases(
    reader: Reader, before: str, after: str, context_hash: str | None = None, *, allow_missing: bool = False
) -> Comparison:
    sides, is_cut = [], False
    for name in (before, after):
        found = reader.releases.outcomes(name, context_hash, MOST_OUTCOMES + 1)
        if not found:
            reader.releases.check(name, context_hash)
            raise UnknownIdError(
                f"the outcomes of the release {name!r} are no longer stored: see store.retention_days"
            )
        is_cut |= len(found) > MOST_OUTCOMES
        sides.append(Outcomes(name, found[-MOST_OUTCOMES:]))
    notes = [f"Only the latest {MOST_OUTCOMES:,} outcomes of a release are compared."] if is_cut else []
    # A case that lies beyond the limit has not vanished.
    return compare_outcomes(sides[0], sides[1], notes, allow_missing=allow_missing or is_cut)


def _by_one_model(before: Sequence[Recorded], after: Sequence[Recorded]) -> list[Recorded]:
    """Embed outcomes with the multilingual model if they will be matched with some that had it."""
    shared = {e.outcome.context_hash for e in before} & {e.outcome.context_hash for e in after}
    both, matched = [*before, *after], defaultdict[str | None, list[int]](list)
    for n, each in enumerate(both):  # contexts that only one side has are taken as one
        matched[each.outcome.context_hash if each.outcome.context_hash in shared else None].append(n)
    for places in matched.values():
        used = {both[n].pipeline for n in places}
        model = next((each for each in used if each and each.model == MULTILINGUAL_MODEL), None)
        if model and (others := [n for n in places if both[n].pipeline != model or not both[n].direction]):
            again = _embedded([both[n] for n in others], model, EmbeddingConfig())
            for n, each in zip(others, again, strict=True):
                both[n] = each
    return both


def compare_outcomes(
    before: Outcomes, after: Outcomes, notes: Sequence[str], *, allow_missing: bool
) -> Comparison:
    # Imported here, so that a server or a program that never compares does not load SciPy.
    from openworld.operators.comparison.compare import compare

    both, middle = _by_one_model(before.outcomes, after.outcomes), len(before.outcomes)
    lengths = {len(each.direction or b"") for each in both}
    if len(lengths) > 1 or 0 in lengths:  # ready vectors may differ, and a stored outcome may have none
        words = EmbeddingConfig(backend="projection")
        both = _embedded(both, choose_pipeline(words, None), words)
        why = "as they do not all have vectors of one length"
        notes = [*notes, f"Requests are matched by their words, {why}."]
    sides = before._replace(outcomes=both[:middle]), after._replace(outcomes=both[middle:])
    found = compare(*sides, allow_missing=allow_missing)
    return replace(found, notes=(*found.notes, *notes))


def _embedded(runs: Sequence[Recorded], model: Pipeline, config: EmbeddingConfig) -> list[Recorded]:
    directions = coarse_rows(load_embedder(model, config).embed([run.outcome.text for run in runs]))
    return [replace(run, direction=each, pipeline=model) for run, each in zip(runs, directions, strict=True)]
