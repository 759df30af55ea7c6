"""Keeps the index by which outcomes are found: each one's words, and a term for each of its exact values.

A term begins with a character that no word has, so the two never meet.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from sqlalchemy import Connection, select

from openworld.flows.store import request_words, tables
from openworld.flows.store.outcome_columns import RECORDED, recorded
from openworld.flows.store.request_words import words_of
from openworld.operators.facts.verdict import Signal, judge
from openworld.operators.text.errors.masking import error_template
from openworld.schemas.base import derive_id
from openworld.schemas.comparison import Recorded
from openworld.schemas.signals import VERDICT_WORDS, VerdictSource
from openworld.schemas.update import Update

_MOST_ERRORS = 16  # different ones of a run


@lru_cache(maxsize=4_096)
def term(field: str, value: str) -> str:
    return f"§{derive_id(field, value)[:12]}"


def error_terms(error: str) -> list[str]:
    """One for each word of its template, so that a template with more values masked finds it too."""
    return [term("error", word) for word in words_of(error_template(error))]


def project(connection: Connection, updates: Sequence[Update]) -> None:
    """Follow the outcomes and the verdicts that these updates have written."""
    changed: dict[str, set[int]] = defaultdict(set)
    new = []
    for update in updates:
        numbers = changed[update.context_hash]
        numbers.update(each.outcome_number for each in update.revisions)
        numbers.update(each.number for each in update.replacements)
        new += [
            (update.context_hash, each.number, Recorded(each.outcome, each.failed, each.inferred, None))
            for each in update.outcomes
            if each.number not in numbers
        ]
    # New outcomes too, because a write whose answer was lost is made again.
    request_words.remove(connection, tables.outcome_words, [each[:2] for each in new])
    _add(connection, new)
    for context_hash, numbers in changed.items():
        index_again(connection, context_hash, numbers)


def index_again(connection: Connection, context_hash: str, numbers: Iterable[int]) -> None:
    """Index these outcomes as they are stored now, if they still are."""
    outcomes = tables.outcomes
    for part in request_words.parts(numbers):
        request_words.remove(connection, tables.outcome_words, [(context_hash, each) for each in part])
        query = select(*RECORDED).where(outcomes.c.context_hash == context_hash, outcomes.c.number.in_(part))
        _add(connection, [(context_hash, row.number, recorded(row)) for row in connection.execute(query)])


def index_all(connection: Connection) -> None:
    outcomes = tables.outcomes
    for context_hash in connection.scalars(select(outcomes.c.context_hash).distinct()).all():
        numbers = select(outcomes.c.number).where(outcomes.c.context_hash == context_hash)
        index_again(connection, context_hash, connection.scalars(numbers).all())


def _add(connection: Connection, runs: Sequence[tuple[str, int, Recorded]]) -> None:
    """A context stands in the place of a group."""
    rows = [(context_hash, number, context_hash, _words(run)) for context_hash, number, run in runs]
    request_words.add(connection, tables.outcome_words, rows)


def _words(run: Recorded) -> str:
    outcome = run.outcome
    met = (outcome.error, *(step.error for step in outcome.steps or ()))
    errors = list(dict.fromkeys(filter(None, met)))[:_MOST_ERRORS]
    terms = [term(field, value) for field, value in _values(run) if value]
    terms += [each for error in errors for each in error_terms(error)]
    return " ".join(dict.fromkeys([*terms, *words_of(" ".join([outcome.text, *errors]))]))


def _values(run: Recorded) -> Iterator[tuple[str, str | None]]:
    outcome, steps = run.outcome, run.outcome.steps or ()
    yield "verdict", VERDICT_WORDS[run.failed]
    if run.failed is not None:
        yield "source", VerdictSource.INFERRED if run.inferred else VerdictSource.GIVEN
    yield "session", outcome.session_id
    yield "user", outcome.user_id
    yield from (("tool", tool) for tool in {*(outcome.tools or ()), *(step.tool for step in steps)})
    yield from (("failed tool", step.tool) for step in steps if step.error)
    yield from (("signal", each) for each in outcome.signals or ())
    yield from (("signal", each) for each in judge(outcome).signals if each is not Signal.TASK_FAILED)
    named = {"strategy": outcome.strategy, "learning": outcome.learning and outcome.learning.id}
    pairs = [*named.items(), *(outcome.attributes or {}).items()]
    yield from (("attribute", f"{key}={value}") for key, value in pairs if value is not None)
