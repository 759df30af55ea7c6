"""Suggested fixes for a gap, and the actions that they propose."""

from datetime import datetime
from enum import StrEnum
from typing import TypeAlias

from openworld.schemas.base import Value


class _Action(Value, frozen=True, tag_field="kind"):
    pass


class AddExamples(_Action, frozen=True, tag="add_examples"):
    count: int
    examples: tuple[str, ...]


class AdjustConfidence(_Action, frozen=True, tag="adjust_confidence"):
    threshold: float


class DisableLearning(_Action, frozen=True, tag="disable_learning"):
    learning_id: str


class UseLearning(_Action, frozen=True, tag="use_learning"):
    learning_id: str


class UseTool(_Action, frozen=True, tag="use_tool"):
    tool: str


class AdjustStrategy(_Action, frozen=True, tag="adjust_strategy"):
    strategy: str


class CreateManualLearning(_Action, frozen=True, tag="create_manual_learning", omit_defaults=True):
    draft: str  # a suggestion may end in a blank. Once it is applied, this is the whole learning
    instructions: str | None = None  # the part of it that a person wrote
    when: str | None = None  # of a draft that is whole: what opens a person's instructions in its place


class MarkOutOfScope(_Action, frozen=True, tag="mark_out_of_scope"):
    reason: str


class ReviewChange(_Action, frozen=True, tag="review_change"):
    onset: datetime
    release: str | None = None
    tool: str | None = None
    error: str | None = None


class FollowPattern(_Action, frozen=True, tag="follow_pattern"):
    pattern_id: str
    tools: tuple[str, ...] = ()  # of a workflow
    correction: str | None = None


class FixTool(_Action, frozen=True, tag="fix_tool"):
    tool: str
    error: str | None
    since: datetime | None  # None if the log has no times


class FixError(_Action, frozen=True, tag="fix_error"):
    error: str
    since: datetime | None  # None if the log has no times


class ReviewRelease(_Action, frozen=True, tag="review_release"):
    release: str


class UseAttribute(_Action, frozen=True, tag="use_attribute"):
    attribute: str  # such as model=large


class AvoidTool(_Action, frozen=True, tag="avoid_tool"):
    tool: str
    pattern_id: str  # of the workflow that does without it


Action: TypeAlias = (
    AddExamples
    | AdjustConfidence
    | DisableLearning
    | UseLearning
    | UseTool
    | AdjustStrategy
    | CreateManualLearning
    | MarkOutOfScope
    | ReviewChange
    | FollowPattern
    | FixTool
    | FixError
    | ReviewRelease
    | UseAttribute
    | AvoidTool
)


class Source(StrEnum):
    TEMPLATE = "template"
    PATTERN_ANALYSIS = "pattern_analysis"
    USER_FEEDBACK = "user_feedback"


class Effect(Value, frozen=True, kw_only=True):
    """A gap's outcomes in the window before a solution was applied, and all of them since."""

    failures_before: int
    outcomes_before: int
    rate_before: float
    failures_after: int = 0
    outcomes_after: int = 0
    rate_after: float | None = None  # None until there is an outcome


class Solution(Value, frozen=True, kw_only=True):
    id: str
    description: str
    action: Action
    confidence: float
    source: Source
    applied_at: datetime | None = None  # None again once it is withdrawn
    effect: Effect | None = None  # once it is applied. It stops counting when it is withdrawn
    withdrawn_at: datetime | None = None  # by a person, or by a decision that replaced it
