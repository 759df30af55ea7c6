"""The server's answer about one request."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Advice:
    """With no arguments it is neutral: the agent should do what it would have done anyway."""

    answered: bool = False  # False if the server could not be asked, or did not answer in time
    known: bool | None = None
    novelty: float | None = None
    risk: float | None = None  # the chance that the request fails. None if there is too little to go on
    context_hash: str | None = None
    gap_id: str | None = None
    gap_title: str | None = None
    gap_status: str | None = None
    cluster_id: str | None = None
    exploration_probability: float = 0.0
    preferred_strategy: str | None = None
    disabled_learnings: frozenset[str] = frozenset()
    out_of_scope: bool = False
    applied: tuple[Mapping[str, Any], ...] = ()  # each applied action: its "kind", and its arguments


def read_advice(body: Mapping[str, Any]) -> Advice:
    gap = body["gap"] or {}
    return Advice(
        answered=True,
        known=bool(body["known"]),
        novelty=float(body["novelty"]),
        risk=None if body["risk"] is None else float(body["risk"]),
        context_hash=body["context_hash"],
        gap_id=gap.get("id"),
        gap_title=gap.get("title"),
        gap_status=gap.get("status"),
        cluster_id=body["cluster_id"],
        exploration_probability=float(body["exploration_probability"]),
        preferred_strategy=body["preferred_strategy"],
        disabled_learnings=frozenset(body["disabled_learnings"]),
        out_of_scope=bool(body["out_of_scope"]),
        applied=tuple(body["applied"]),
    )
