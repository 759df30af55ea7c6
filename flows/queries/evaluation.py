"""A gap as cases for an evaluation suite: varied failures, and nearby successes that a fix must not break."""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import msgspec
from msgspec.structs import asdict

from openworld.flows.queries.example_runs import nearest
from openworld.flows.store import Reader, Slice, StoredOutcome
from openworld.operators.text.examples import pick_varied, wording
from openworld.schemas.advice import EvaluationCase
from openworld.schemas.gap import Gap
from openworld.schemas.vector import stack, unpack

_Label: TypeAlias = Literal["failure", "success", "unscored"]

FAILURES = 50  # by default
MOST_FAILURES = 500
NONE_STORED = "none of this gap's outcomes is still stored: store.retention_days or a forget removed them"
_CANDIDATES = 2_000  # the latest members, and the nearest vectors, that are chosen from


def evaluation_cases(reader: Reader, gap: Gap, limit: int) -> list[EvaluationCase]:
    """Return up to `limit` of a gap's requests, then up to half as many successes. No wording comes twice."""
    members = reader.member_page(gap, Slice(_CANDIDATES)).items
    wordings = [_words(each.text) for each in members]
    varied = (members[place] for place in pick_varied(wordings, [0] * len(members), limit))
    cases = [_case(gap, each, "failure" if each.failed else "unscored") for each in varied]
    # A request that sometimes succeeds must not stand under both labels.
    seen, wanted = set(wordings), len(cases) + (len(cases) + 1) // 2
    for success, similarity in _nearby_successes(reader, gap):
        if len(cases) == wanted:
            break
        if (words := _words(success.text)) not in seen:
            seen.add(words)
            cases.append(_case(gap, success, "success", similarity))
    return cases


def json_lines(cases: Sequence[EvaluationCase]) -> bytes:
    return msgspec.json.Encoder().encode_lines(cases)


def _nearby_successes(reader: Reader, gap: Gap) -> list[tuple[StoredOutcome, float]]:
    stored, points = reader.vectors.edition(gap.context_hash), reader.vectors.points(gap.context_hash)
    centre = {each.id: each.centre for each in reader.vectors.regions(gap.context_hash)}.get(gap.id)
    if not (stored and points and centre):
        return []
    similarities = stack([point.vector for point in points], len(centre) // 2) @ unpack(centre)
    numbers = [point.outcome_number for point in points]
    near = nearest(numbers, similarities, stored[0].similarity_threshold, _CANDIDATES)
    found = reader.finder.numbered(gap.context_hash, list(near))
    return [(found[n], near[n]) for n in near if n in found and found[n].failed is False]


def _words(text: str) -> frozenset[str]:
    return wording(text) or frozenset([text])


def _case(gap: Gap, run: StoredOutcome, label: _Label, similarity: float | None = None) -> EvaluationCase:
    own = {"label": label, "gap_id": gap.id, "context": gap.context, "similarity": similarity}
    fields: dict[str, Any] = asdict(run) | own | {"outcome_id": run.id}
    return EvaluationCase(**{name: fields[name] for name in fields.keys() & EvaluationCase.__struct_fields__})
