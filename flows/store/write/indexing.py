"""Keeps the index that `search` reads: each outcome's words, and a term for each of its exact values.

On SQLite it is an FTS5 table, which a trigger tells of deleted rows. On PostgreSQL it indexes a `tsvector`.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from sqlalchemy import Connection, select

from openworld.flows.store.database import cursor, delete, insert_new, parts
from openworld.flows.store.read.outcomes import OutcomeReader
from openworld.flows.store.read.search import error_terms, term, words_of
from openworld.flows.store.tables import outcome_words, outcomes
from openworld.operators.facts.fact import language_attribute
from openworld.operators.facts.verdict import Signal, judge
from openworld.schemas.comparison import Recorded
from openworld.schemas.signals import VERDICT_WORDS, VerdictSource
from openworld.schemas.update import Accepted, Update

_MOST_ERRORS = 16  # different ones of a run

_CREATE = {
    "postgresql": ["CREATE INDEX outcome_words_fts ON outcome_words USING gin (words)"],
    "sqlite": [
        """CREATE VIRTUAL TABLE outcome_words_fts USING fts5(
            words, content=outcome_words, content_rowid=number, tokenize=ascii, detail=none, columnsize=0)""",
        """CREATE TRIGGER outcome_words_deleted AFTER DELETE ON outcome_words BEGIN
            INSERT INTO outcome_words_fts (outcome_words_fts, rowid, words)
            VALUES ('delete', old.number, old.words);
        END""",
    ],
}
# One statement for a batch. With a trigger, FTS5 would write a segment for each row.
_INDEX_LATEST = """
    INSERT INTO outcome_words_fts (rowid, words) SELECT number, words FROM outcome_words
    WHERE number > (SELECT max(number) FROM outcome_words) - ?
"""


def create_index(connection: Connection) -> None:
    for statement in _CREATE[connection.dialect.name]:
        connection.exec_driver_sql(statement)


def project(connection: Connection, updates: Sequence[Update]) -> None:
    """Follow the outcomes and verdicts that these updates have written."""
    _add(connection, {(u.context_hash, run.number): run for u in updates for run in u.outcomes})
    for update in updates:
        changed = {each.outcome_number for each in update.revisions} | {e.number for e in update.replacements}
        index_again(connection, update.context_hash, changed)


def index_again(connection: Connection, context_hash: str, numbers: Iterable[int]) -> None:
    """Index these outcomes as they are stored now."""
    for part in parts(numbers):
        delete(connection, outcome_words, context_hash=context_hash, outcome_number=part)
        runs = OutcomeReader(connection).records(context_hash, part)
        _add(connection, {(context_hash, number): run for number, run in runs.items()})


def index_all(connection: Connection) -> None:
    for context_hash in connection.scalars(select(outcomes.c.context_hash).distinct()).all():
        numbers = connection.scalars(select(outcomes.c.number).filter_by(context_hash=context_hash)).all()
        index_again(connection, context_hash, numbers)


def erase_deleted(connection: Connection) -> None:
    """FTS5 only marks a deleted row's words, until it next merges that part of its index."""
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("INSERT INTO outcome_words_fts (outcome_words_fts) VALUES ('optimize')")


def _add(connection: Connection, runs: Mapping[tuple[str, int], Recorded | Accepted]) -> None:
    if runs:
        contexts, numbers = map(list, zip(*runs, strict=True))
        words = list(map(_words, runs.values()))
        insert_new(connection, outcome_words, context_hash=contexts, outcome_number=numbers, words=words)
        if connection.dialect.name == "sqlite":
            cursor(connection).execute(_INDEX_LATEST, [len(runs)])


def _words(run: Recorded | Accepted) -> str:
    outcome = run.outcome
    terms, text = [term(field, value) for field, value in _values(run) if value], outcome.text
    if outcome.error or outcome.steps:
        met = dict.fromkeys([outcome.error, *(step.error for step in outcome.steps or ())])
        for error in list(filter(None, met))[:_MOST_ERRORS]:
            terms += error_terms(error)
            text += f" {error}"
    return " ".join([*dict.fromkeys(terms), *words_of(text)])


def _values(run: Recorded | Accepted) -> Iterator[tuple[str, str | None]]:
    outcome = run.outcome
    yield "verdict", VERDICT_WORDS[run.failed]
    if run.failed is not None:
        yield "source", VerdictSource.INFERRED if run.inferred else VerdictSource.GIVEN
    yield "context", outcome.context_hash
    yield "release", outcome.release
    yield "session", outcome.session_id
    yield "user", outcome.user_id
    for tool in outcome.tools or ():
        yield "tool", tool
    for step in outcome.steps or ():
        yield "tool", step.tool
        yield "failed tool", step.error and step.tool
    for signal in outcome.signals or ():
        yield "signal", signal
    if outcome.attribution or outcome.extraction:
        yield from (("signal", each) for each in judge(outcome).signals if each is not Signal.TASK_FAILED)
    yield "attribute", language_attribute(outcome)
    yield "attribute", outcome.strategy and f"strategy={outcome.strategy}"
    if outcome.learning and outcome.learning.id:
        yield "attribute", f"learning={outcome.learning.id}"
    for key, value in (outcome.attributes or {}).items():
        yield "attribute", f"{key}={value}"
