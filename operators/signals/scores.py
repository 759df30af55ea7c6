"""Whether a score or its label says that an outcome failed."""

import logging
import math
import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache

from openworld.schemas.config import FailureConfig

_log = logging.getLogger("openworld")


def _word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_THRESHOLD = 0.5
_MOST_SCORES = 1_000  # names that are remembered, since a stream may bring ever new ones
# Teams also score what is no verdict, such as `is_question` or `latency`, so a number counts by its name.
_HIGH_IS_GOOD = _word_set(
    """reward success successful succeeded pass passed correct correctness accuracy accurate helpful
    helpfulness quality feedback thumb thumbs vote liked relevance relevant relevancy resolved resolution
    solved satisfaction satisfied faithfulness groundedness verdict"""
)
_HIGH_IS_BAD = _word_set("hallucination hallucinated toxicity toxic failed failure incorrect down downvote")
# These say which way an evaluation points, but are no reason to take a mere column for a verdict.
_FAULTS = _word_set(
    """friction frustration frustrated pii bias biased refusal refused injection jailbreak unsafe harmful
    harmfulness violation leak leakage error errors detected unfaithful ungrounded verbose incomplete"""
)
_MERITS = _word_set(
    "factual faithful grounded safe concise complete answer answered match response result citation"
)
_NEGATIONS = frozenset(("no", "not", "non"))
_MEASURES = _word_set("count latency cost id ms seconds time at min max tokens length threshold")
_FORECAST = ("failure", "probability")  # as in an export of outcomes. A forecast is no verdict
_PLAIN_NAMES = ("score", "eval", "evaluation", "grade", "task completion", "overall score", "final score")
_BESIDE_A_LABEL = ("status", "result", "outcome", "label", "rating")
_PASSING = """pass passed success successful succeeded ok correct good positive helpful relevant resolved
    solved thumbs_up thumbsup up upvote like liked satisfied 👍"""
_FAILING = """fail failed failure error incorrect wrong bad negative unhelpful not_helpful irrelevant
    not_relevant unresolved hallucinated thumbs_down thumbsdown down downvote dislike disliked
    unsatisfied 👎"""
_LABELS = dict.fromkeys(_PASSING.split(), True) | dict.fromkeys(_FAILING.split(), False)
_UNMISTAKABLE = ("pass", "passed", "fail", "failed", "correct", "incorrect", "thumbs_up", "thumbs_down")
_ANSWERS = dict.fromkeys(("true", "t", "yes", "y"), 1.0) | dict.fromkeys(("false", "f", "no", "n"), 0.0)
_NAME_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W_]+")
_NEVER_PROSE = ("score", "reward", "success", "passed")  # as a name's last word. `feedback` may be a remark


class Scales:
    """The scores of one source that go past 1. A 1 out of 5 is no success, so none of their values counts.

    `survey` reads ahead in the source, and returns the names of such scores. The messages of a stream
    share one set of `unknown` names.
    """

    def __init__(self, survey: Callable[[], set[str]] | None = None, unknown: set[str] | None = None) -> None:
        self.unknown = set() if unknown is None else unknown
        self._survey = survey
        self._last: dict[bool, str] = {}  # by whether its scale is known

    def is_known(self, name: str, number: float) -> bool:
        if survey := self._survey:
            self._survey = None
            self._note(survey())
        if abs(number) > 1:
            self._note({name})
            _say_out_of_scale(name)
        known = abs(number) <= 1 and name not in self.unknown
        self._last[known] = name
        return known

    def take_last(self) -> tuple[str | None, str | None]:
        """Return the last score since the previous call that was taken to go up to 1, and the last other."""
        return self._last.pop(True, None), self._last.pop(False, None)

    def _note(self, names: set[str]) -> None:
        if len(self.unknown) < _MOST_SCORES:
            self.unknown |= names


def judge_score(
    name: str,
    value: object,
    failure: FailureConfig,
    label: object = None,
    scales: Scales | None = None,
    *,
    evaluation: bool = False,
) -> bool | None:
    """Return True for a success, False for a failure, and None for a score that is no verdict.

    An `evaluation` is known to judge the outcome, so its name need not say so. `label` is the score's own
    word, or its own `success`. It outranks the name, though not a threshold that the user has set.
    """
    texts, words = [_label(each) for each in (label, value) if isinstance(each, str)], _words(name)
    if any(_label(each) in texts for each in failure.labels):
        return False
    if failure.score is not None and words != _words(failure.score):
        return None
    direction, number = _direction(words, failure), _number(value)
    if direction is None and evaluation and _MEASURES.isdisjoint(words):
        direction = _FAULTS.isdisjoint(words) == _NEGATIONS.isdisjoint(words)
    if number is None or failure.threshold is None:
        for verdict in (label, *(_by_label(text, words, direction) for text in texts)):
            if isinstance(verdict, bool):
                return verdict
    if (number := _number(label) if number is None else number) is None or direction is None:
        return None
    if isinstance(value, bool):
        return value is direction
    if failure.threshold is None and not (scales or Scales()).is_known(name, number):
        return None
    return (number >= (_THRESHOLD if failure.threshold is None else failure.threshold)) is direction


def is_unreadable(name: str, value: str, failure: FailureConfig) -> bool:
    """Whether a score that must be a number or a verdict is neither."""
    words = _words(name)
    if failure.score is None:
        needed = _direction(words, failure) is not None and words[-1] in _NEVER_PROSE
    else:
        needed = words == _words(failure.score) and failure.threshold is not None
    # With `failure.labels`, any other word is a label that means nothing.
    return needed and not failure.labels and _number(value) is None and _label(value) not in _LABELS


@lru_cache(maxsize=1024)
def _words(name: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in _NAME_WORD.findall(name[:200]))


def _direction(words: tuple[str, ...], failure: FailureConfig) -> bool | None:
    """Return whether a higher score is better, or None for a name that says nothing of that."""
    if failure.score is not None and failure.higher_is_better is not None:
        return failure.higher_is_better
    if failure.score is None and (words == _FORECAST or not _MEASURES.isdisjoint(words)):
        return None
    negated = not _NEGATIONS.isdisjoint(words)
    if not _HIGH_IS_BAD.isdisjoint(words):
        return negated
    if not _HIGH_IS_GOOD.isdisjoint(words) or " ".join(words) in _PLAIN_NAMES or failure.score is not None:
        return not negated
    return None


def _by_label(label: str, words: tuple[str, ...], direction: bool | None) -> bool | None:
    judges = direction is not None or (bool(words) and words[-1] in _BESIDE_A_LABEL)
    if label in _LABELS or not judges:
        return _LABELS.get(label) if judges or label in _UNMISTAKABLE else None
    said = _words(label)
    # A label such as `no_friction` repeats the score's name. Any other text may be a remark.
    if label in _ANSWERS or not said or (len(said) > 1 and {*said}.isdisjoint(words) and said[0] != "non"):
        return None
    negated = said[0] in _NEGATIONS
    if not (_FAULTS | _HIGH_IS_BAD).isdisjoint(said):
        return negated
    if not (_MERITS | _HIGH_IS_GOOD).isdisjoint(said):
        return not negated
    return True if negated and said[0] != "not" else None  # what it looks for is absent


def _label(text: str) -> str:
    return text[:100].strip().lower().replace("-", "_").replace(" ", "_")


def _number(value: object) -> float | None:
    given = _ANSWERS.get(_label(value), value.replace(",", ".")) if isinstance(value, str) else value
    with suppress(ValueError, OverflowError):
        if isinstance(given, str | int | float) and math.isfinite(number := float(given)):
            return number
    return None


@lru_cache(maxsize=64)  # so that each name is said once
def _say_out_of_scale(name: str) -> None:
    _log.warning(
        "The score %r goes past 1, so its scale is unknown and it gives no verdicts. To judge by it, set "
        "failure.score to its name and failure.threshold to its lowest passing value.",
        name[:100],
    )
