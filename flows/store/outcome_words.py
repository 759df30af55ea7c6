"""Keeps the index by which outcomes are found: each one's words, and a term for each of its exact values.

A term begins with a character that no word has, so the two never meet.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from sqlalchemy import Connection, select

from openworld.flows.store import request_words, tables
from openworld.flows.store.outcome_columns import records
from openworld.flows.store.request_words import words_of
from openworld.flows.store.statements import parts
from openworld.operators.facts.fact import language_attribute
from openworld.operators.facts.verdict import Signal, judge
from openworld.operators.text.errors.masking import error_template
from openworld.schemas.base import derive_id
from openworld.schemas.comparison import Recorded
from openworld.schemas.signals import VERDICT_WORDS, VerdictSource
from openworld.schemas.update import Accepted, Update

_MOST_ERRORS = 16  # different ones of a run


@lru_cache(maxsize=4_096)
def term(field: str, value: str) -> str:
    return f"§{derive_id(field, value)[:12]}"


def error_terms(error: str) -> list[str]:
    """One for each word of its template, so that a template with more values masked finds it too."""
    return [term("error", word) for word in words_of(error_template(error))]


def project(connection: Connection, updates: Sequence[Update]) -> None:
    """Follow the outcomes and the verdicts that these updates have written."""
    new = [
        (u.context_hash, each.number, u.context_hash, _words(each)) for u in updates for each in u.outcomes
    ]
    # A context stands in the place of a group. A write whose answer was lost is repeated, so rows may exist.
    request_words.replace(connection, tables.outcome_words, [each[:2] for each in new], new)
    for update in updates:
        changed = {each.outcome_number for each in update.revisions} | {e.number for e in update.replacements}
        index_again(connection, update.context_hash, changed)


def index_again(connection: Connection, context_hash: str, numbers: Iterable[int]) -> None:
    """Index these outcomes as they are stored now, if they still are."""
    for part in parts(numbers):
        rows = [
            (context_hash, n, context_hash, _words(run)) for n, run in records(connection, context_hash, part)
        ]
        request_words.replace(connection, tables.outcome_words, [(context_hash, each) for each in part], rows)


def index_all(connection: Connection) -> None:
    outcomes = tables.outcomes
    for context_hash in connection.scalars(select(outcomes.c.context_hash).distinct()).all():
        numbers = select(outcomes.c.number).where(outcomes.c.context_hash == context_hash)
        index_again(connection, context_hash, connection.scalars(numbers).all())


def _words(run: Recorded | Accepted) -> str:
    outcome, steps = run.outcome, run.outcome.steps or ()
    errors = list(dict.fromkeys(filter(None, [outcome.error, *(step.error for step in steps)])))[
        :_MOST_ERRORS
    ]
    terms = [term(field, value) for field, value in _values(run) if value]
    terms += [each for error in errors for each in error_terms(error)]
    return " ".join([*dict.fromkeys(terms), *words_of(" ".join([outcome.text, *errors]))])


def _values(run: Recorded | Accepted) -> list[tuple[str, str | None]]:
    outcome, source = run.outcome, VerdictSource.INFERRED if run.inferred else VerdictSource.GIVEN
    values = [
        ("verdict", VERDICT_WORDS[run.failed]),
        ("source", None if run.failed is None else source),
        ("context", outcome.context_hash),
        ("release", outcome.release),
        ("session", outcome.session_id),
        ("user", outcome.user_id),
    ]
    values += [("tool", tool) for tool in outcome.tools or ()]
    for step in outcome.steps or ():
        values += [("tool", step.tool), ("failed tool", step.error and step.tool)]
    values += [("signal", each) for each in outcome.signals or ()]
    if outcome.attribution or outcome.extraction:
        values += [("signal", each) for each in judge(outcome).signals if each is not Signal.TASK_FAILED]
    if language := language_attribute(outcome):
        values.append(("attribute", language))
    pairs = [("strategy", outcome.strategy), ("learning", outcome.learning and outcome.learning.id)]
    pairs += (outcome.attributes or {}).items()
    return values + [("attribute", f"{key}={value}") for key, value in pairs if value is not None]
