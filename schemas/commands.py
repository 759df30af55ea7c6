"""Triage commands: rows that the flow reads, so that a person never races the state."""

from datetime import datetime
from typing import TypeAlias

from openworld.schemas.base import Value
from openworld.schemas.signals import RunSignal
from openworld.schemas.time import Seconds

MAX_INSTRUCTIONS = 4_000  # characters. They go to the agent with each piece of advice


class _Command(Value, frozen=True, kw_only=True, tag_field="kind"):
    context_hash: str
    number: int = 0  # its place in the store's queue, given when it is queued
    actor: str | None = None
    reason: str | None = None
    requested_at: datetime | None = None  # by the wall clock. It takes effect from then, except on an old log


class GapCommand(_Command, frozen=True, kw_only=True):
    gap_id: str
    last_command: int | None = None  # the gap's, as the person saw it. If it has changed, this is refused


class DismissGap(GapCommand, frozen=True, kw_only=True, tag="dismiss_gap"):
    pass


class SnoozeGap(GapCommand, frozen=True, kw_only=True, tag="snooze_gap"):
    """Dismiss a gap until the first of these comes."""

    until: datetime | None = None
    seconds: float | None = None  # from when it takes effect
    failures: int | None = None  # more than it has now


class ResolveGap(GapCommand, frozen=True, kw_only=True, tag="resolve_gap"):
    release: str | None = None  # that holds the fix: failures from older ones do not reopen the gap


class ReopenGap(GapCommand, frozen=True, kw_only=True, tag="reopen_gap"):
    pass


class RenameGap(GapCommand, frozen=True, kw_only=True, tag="rename_gap"):
    title: str


class RestoreTitle(GapCommand, frozen=True, kw_only=True, tag="restore_title"):
    """Undo every renaming."""


class MergeGaps(GapCommand, frozen=True, kw_only=True, tag="merge_gaps"):
    other_id: str
    other_last_command: int | None = None


class SplitGap(GapCommand, frozen=True, kw_only=True, tag="split_gap"):
    """Move these outcomes, and the failures that are like them, to a new gap. With none, halve it."""

    outcome_ids: tuple[str, ...] = ()


class ApplySolution(GapCommand, frozen=True, kw_only=True, tag="apply_solution"):
    solution_id: str
    instructions: str | None = None  # for `create_manual_learning`: what the agent should do


class WithdrawSolution(GapCommand, frozen=True, kw_only=True, tag="withdraw_solution"):
    solution_id: str


class MarkKnown(_Command, frozen=True, kw_only=True, tag="mark_known"):
    cluster_id: str


class UnmarkKnown(_Command, frozen=True, kw_only=True, tag="unmark_known"):
    cluster_id: str


class ResetNovelty(_Command, frozen=True, kw_only=True, tag="reset_novelty"):
    pass


class ScoreOutcome(_Command, frozen=True, kw_only=True, tag="score_outcome"):
    """Give an outcome a verdict that outranks every other."""

    outcome_number: int
    success: bool | None  # None takes such a verdict back
    # The outcome as the store has it, since its context may no longer hold it.
    time: Seconds
    failed: bool | None = None
    inferred: bool = False
    run_signals: tuple[RunSignal, ...] | None = None
    held_by: str | None = None  # a gap's id


class ForgetUser(_Command, frozen=True, kw_only=True, tag="forget_user"):
    digests: tuple[int, ...]  # of each spelling of the user's id, which must not be stored itself
    until: Seconds  # their outcomes up to this time are refused if they come again


class ImportKnowledge(_Command, frozen=True, kw_only=True, tag="import_knowledge"):
    files: str  # their names, for the log
    payload: bytes = b""  # a `Delivery` as MessagePack. It is empty in the log


Command: TypeAlias = (
    DismissGap
    | SnoozeGap
    | ResolveGap
    | ReopenGap
    | RenameGap
    | RestoreTitle
    | MergeGaps
    | SplitGap
    | ApplySolution
    | WithdrawSolution
    | MarkKnown
    | UnmarkKnown
    | ResetNovelty
    | ScoreOutcome
    | ForgetUser
    | ImportKnowledge
)


class Receipt(Value, frozen=True):
    """A command was applied or, with `error`, refused."""

    number: int
    error: str | None = None
    backdated_to: datetime | None = None  # on an old log: the context's clock, from which it took effect


class LoggedCommand(Value, frozen=True):
    """A command, and what became of it. It has no receipt while it is queued."""

    command: Command
    receipt: Receipt | None
