"""Run openworld's detector on a stream, from kept vectors."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from benchmarks.vectors import Embedded
from openworld.operators.advice.placing import ContextVectors, Placing
from openworld.operators.context.detector import Detector
from openworld.operators.context.state import DetectorState
from openworld.schemas.config import Config
from openworld.schemas.outcome import Origin, Outcome
from openworld.schemas.update import Group, Update
from openworld.schemas.vector import Matrix
from openworld.schemas.work import Work


class Found(NamedTuple):
    outcome_ids: Sequence[str]
    confirmed_at: datetime


def detect(stream: Sequence[Any], embedded: Embedded, error: str | None = None) -> Update:
    """`error` is put on every failure."""

    def work(turn: int, request: Any) -> Work:
        fields = getattr(request, "fields", {})
        outcome = Outcome(
            id=request.id,
            time=request.time.timestamp(),
            text=request.text,
            success=request.success,
            error=fields.get("error") or (error if request.success is False else None),
            tools=tuple(fields.get("tools", ())) or None,
            attributes=fields.get("attributes"),
            context={},
            context_hash="benchmark",
            origin=Origin("stream", turn),
        )
        background = embedded.background if turn == 1 else None
        return Work(turn, outcome, request.text, embedded.vectors[request.row], background=background)

    detector = Detector(DetectorState("benchmark"), Config())
    update = detector.take(work(turn, request) for turn, request in enumerate(stream, 1))
    assert update is not None
    return update


def place(update: Update, vectors: Matrix) -> list[Placing]:
    """Place requests as advice does."""
    assert update.vectors
    assert update.vectors.space
    assert update.context
    copy = ContextVectors(update.vectors.space)
    copy.apply(update.vectors)
    return [copy.place(vector, update.context) for vector in vectors]


def confirmed_gaps(update: Update) -> list[Found]:
    merged = {merge.old_id: merge.new_id for merge in update.merges}
    latest = {move.outcome_number: move.group_id for move in update.memberships if move.group is Group.GAP}
    members = defaultdict(list)
    for number, gap_id in latest.items():
        while merged.get(gap_id, gap_id) != gap_id:
            gap_id = merged[gap_id]
        members[gap_id].append(update.outcomes[number - 1].outcome.id)
    return [Found(members[gap.id], gap.confirmed_at) for gap in update.gaps if gap.confirmed_at]
