"""The server's answers about one request, and about one step of its run."""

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


@dataclass(frozen=True, kw_only=True)
class StepWarning:
    """A confirmed behaviour gap that the planned step would enter."""

    gap_id: str
    title: str
    fix: str  # what to do instead, as a sentence for the agent


@dataclass(frozen=True, kw_only=True)
class StepAdvice:
    """With no arguments it is neutral: the agent should take the step."""

    answered: bool = False
    warnings: tuple[StepWarning, ...] = ()  # the worst gap first


def read_step_advice(body: Mapping[str, Any]) -> StepAdvice:
    warnings = (StepWarning(gap_id=w["gap_id"], title=w["title"], fix=w["fix"]) for w in body["warnings"])
    return StepAdvice(answered=True, warnings=tuple(warnings))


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
