"""What the triage routes take and return."""

from datetime import datetime
from typing import Annotated, Literal, TypeAlias

from msgspec import Meta

from openworld.schemas.base import Value
from openworld.schemas.commands import MAX_INSTRUCTIONS
from openworld.schemas.gap import Gap

Name: TypeAlias = Annotated[str, Meta(min_length=1, max_length=200, pattern=r"\S")]
CommandNumber: TypeAlias = Annotated[int, Meta(ge=0, le=2**63 - 1)]


class Decision(Value, frozen=True, kw_only=True, forbid_unknown_fields=True):
    actor: Name | None = None  # a token's own name outranks it
    reason: Annotated[str, Meta(max_length=2_000)] | None = None


class GapDecision(Decision, frozen=True, kw_only=True):
    last_command: CommandNumber | None = None  # the gap's, as you saw it. If that has changed: 409


class Snoozing(GapDecision, frozen=True, kw_only=True):
    until: datetime | None = None
    seconds: Annotated[float, Meta(gt=0, le=1e9)] | None = None
    failures: Annotated[int, Meta(ge=1, le=10**9)] | None = None


class Resolving(GapDecision, frozen=True, kw_only=True):
    release: Name | None = None


class Renaming(GapDecision, frozen=True, kw_only=True):
    title: Name


class Merging(GapDecision, frozen=True, kw_only=True):
    other_id: Name
    other_last_command: CommandNumber | None = None


class Splitting(GapDecision, frozen=True, kw_only=True):
    outcome_ids: Annotated[list[str], Meta(max_length=1_000)] | None = None


class Withdrawing(GapDecision, frozen=True, kw_only=True):
    solution_id: Name


class Applying(GapDecision, frozen=True, kw_only=True):
    solution_id: Name
    instructions: Annotated[str, Meta(max_length=MAX_INSTRUCTIONS, pattern=r"\S")] | None = None


class Scoring(Decision, frozen=True, kw_only=True):
    success: bool | None  # null takes back the verdict that was given here


class Resetting(Decision, frozen=True, kw_only=True):
    context: Name | None = None


class Forgetting(Decision, frozen=True, kw_only=True):
    user_id: Annotated[str, Meta(min_length=1, max_length=2_000, pattern=r"\S")]


class Triaged(Value, frozen=True, kw_only=True):
    status: Literal["applied", "queued"]
    numbers: list[int]  # of the commands, as the triage log has them
    gap: Gap | None = None  # as it is now
    outcome_count: int | None = None  # that a forgotten user had
