"""What a run shows of failure when nobody has judged it, and where a verdict came from."""

from enum import StrEnum

from openworld.schemas.base import Value


class RunSignal(StrEnum):
    """In the order in which one explains the next: an error or a loop often ends in "I cannot"."""

    LOOPED = "looped"
    UNRECOVERED_ERROR = "unrecovered_error"
    GAVE_UP = "gave_up"
    REFUSED = "refused"
    USER_FRUSTRATED = "user_frustrated"


VERDICT_WORDS = {True: "failed", False: "succeeded", None: "unscored"}  # by an outcome's `failed`


class VerdictSource(StrEnum):
    GIVEN = "given"
    INFERRED = "inferred"


class Answer(Value, frozen=True, omit_defaults=True):
    """What an answer's words say. It outlasts the text, which redaction cuts short or leaves out."""

    signal: RunSignal | None = None
    troubled: bool = False  # it admits to a problem
    reasoned: bool = False  # it gives a ground, such as a policy
    discussed: bool = False  # the conversation went on after the run's last step
