"""Keeps the indexes that `search` reads.

`outcome_words` has each outcome's words, and a term for each of its exact values. The other two have the
words of each request that is in a gap or a cluster now. A row's key is its group's number and then its
outcome's, so a search learns the groups from the keys alone. An outcome's group is its context.
On SQLite, triggers tell the FTS5 table of deleted rows. On PostgreSQL, the words are a `tsvector`.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any

from sqlalchemy import Connection, Select, Table, bindparam, case, select

from openworld.flows.store import tables
from openworld.flows.store.read.outcomes import records
from openworld.flows.store.read.search import OUTCOME_BITS, error_terms, term, words_of
from openworld.flows.store.statements import cursor, delete, insert_new, look_up, parts
from openworld.operators.facts.fact import language_attribute
from openworld.operators.facts.verdict import Signal, judge
from openworld.schemas.comparison import Recorded
from openworld.schemas.signals import VERDICT_WORDS, VerdictSource
from openworld.schemas.update import Accepted, Group, Update

_MOST_ERRORS = 16  # different ones of a run

_Entry = tuple[str, str, int, str]  # a context, a group, an outcome's number and its words


def create_index(connection: Connection, table: Table) -> None:
    name, run = table.name, connection.exec_driver_sql
    if connection.dialect.name != "sqlite":
        run(f"CREATE INDEX {name}_fts ON {name} USING gin (words)")
        return
    run(f"""
        CREATE VIRTUAL TABLE {name}_fts USING fts5(
            words, content={name}, content_rowid=key, tokenize=ascii, detail=none, columnsize=0)
    """)
    run(f"""
        CREATE TRIGGER {name}_deleted AFTER DELETE ON {name} BEGIN
            INSERT INTO {name}_fts ({name}_fts, rowid, words) VALUES ('delete', old.key, old.words);
        END
    """)


def project(connection: Connection, updates: Sequence[Update]) -> None:
    """Follow the outcomes, verdicts and memberships that these updates have written."""
    new = [(u.context_hash, u.context_hash, run.number, _words(run)) for u in updates for run in u.outcomes]
    _add(connection, tables.outcome_words, new)
    for update in updates:
        changed = {each.outcome_number for each in update.revisions} | {e.number for e in update.replacements}
        index_again(connection, None, update.context_hash, changed)
        numbers = {each.number for each in update.outcomes}
        moves = [m for m in update.memberships if (m.cited and m.group_id) or m.outcome_number not in numbers]
        for group in Group if moves else ():
            moved = {move.outcome_number for move in moves if move.group is group}
            index_again(connection, group, update.context_hash, moved)


def index_again(
    connection: Connection, group: Group | None, context_hash: str, numbers: Iterable[int]
) -> None:
    """Index these outcomes as they are stored now: in the groups that cite them or, with None, alone."""
    table = tables.REQUEST_WORDS[group] if group else tables.outcome_words
    for part in parts(numbers):
        if group:
            rows = connection.execute(_cited(group), {"context": context_hash, "numbers": part})
            found = [(context_hash, id_, n, " ".join(words_of(text))) for n, id_, text in rows if id_]
        else:
            runs = records(connection, context_hash, part).items()
            found = [(context_hash, context_hash, number, _words(run)) for number, run in runs]
        delete(connection, table, context_hash=context_hash, outcome_number=part)
        _add(connection, table, found)


def index_all(connection: Connection) -> None:
    outcomes = tables.outcomes
    for context_hash in connection.scalars(select(outcomes.c.context_hash).distinct()).all():
        numbers = connection.scalars(select(outcomes.c.number).filter_by(context_hash=context_hash)).all()
        for group in (*Group, None):
            index_again(connection, group, context_hash, numbers)


def erase_deleted(connection: Connection) -> None:
    """FTS5 only marks a deleted row's words, until it next merges that part of its index."""
    if connection.dialect.name == "sqlite":
        for table in tables.WORDS:
            connection.exec_driver_sql(f"INSERT INTO {table.name}_fts ({table.name}_fts) VALUES ('optimize')")


def _add(connection: Connection, table: Table, entries: Sequence[_Entry]) -> None:
    if not entries:
        return
    groups = _group_numbers(connection, {entry[:2] for entry in entries})
    # In order, and not by a trigger: FTS5 would write a segment for each row.
    rows = sorted((groups[c, group] << OUTCOME_BITS | n, c, n, words) for c, group, n, words in entries)
    keys, contexts, numbers, words = map(list, zip(*rows, strict=True))
    insert_new(connection, table, key=keys, context_hash=contexts, outcome_number=numbers, words=words)
    if connection.dialect.name == "sqlite":
        statement = f"INSERT INTO {table.name}_fts (rowid, words) VALUES (?, ?)"
        cursor(connection).executemany(statement, zip(keys, words, strict=True))


def _group_numbers(connection: Connection, groups: set[tuple[str, str]]) -> dict[tuple[str, str], int]:
    table = tables.group_numbers
    found = look_up(connection, table.c.group_id, (id_ for _, id_ in groups), "context_hash", "number")
    numbers = {(context_hash, group_id): number for group_id, context_hash, number in found}
    for context_hash, group_id in sorted(groups - numbers.keys()):
        row = {"context_hash": context_hash, "group_id": group_id}
        numbers[context_hash, group_id] = connection.scalar(table.insert().returning(table.c.number), row)
    return numbers


@cache
def _cited(group: Group) -> Select[int, Any, str]:
    outcomes, joined = tables.outcomes, tables.MEMBERSHIPS[group]
    citing = select(case((joined.c.cited, joined.c.group_id))).where(tables.of_outcome(joined))
    latest = citing.order_by(joined.c.revision.desc()).limit(1).scalar_subquery()
    return select(outcomes.c.number, latest, outcomes.c.text).where(
        outcomes.c.context_hash == bindparam("context"),
        outcomes.c.number.in_(bindparam("numbers", expanding=True)),
    )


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
