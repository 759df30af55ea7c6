"""Keeps the index of the words in each request that is in a gap or a cluster now.

A row's key is its group's number and then its outcome's, so a search learns the groups from the keys alone.
On SQLite, triggers tell the FTS5 table of deleted rows. On PostgreSQL, the words are a `tsvector`.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import regex
from sqlalchemy import Connection, Select, Table, bindparam, case, select

from openworld.flows.store import tables
from openworld.flows.store.statements import delete, driver, insert_new, look_up, parts
from openworld.operators.text.words import UNSPACED
from openworld.schemas.update import Group, Update

OUTCOME_BITS = 36  # of a key. The other 27 number the groups
_WORD_LENGTH = 40  # characters of a word are indexed, and
_MOST_WORDS = 4_000  # this many different words of a request. PostgreSQL limits both

_ASCII_WORD = re.compile(r"[a-z0-9]+")
# In a script without spaces, each character and the next stand for a word.
_WORD = regex.compile(
    rf"(?=({UNSPACED.pattern}{{1,2}})).|([[\p{{L}}\p{{N}}\p{{M}}]--{UNSPACED.pattern}]+)", regex.V1
)

_Member = tuple[str, int, str, str]  # its context, number, group and words


def words_of(text: str) -> list[str]:
    """Return each word once, folded. It holds nothing that either database's query language would obey."""
    if text.isascii():
        found = _ASCII_WORD.findall(text.lower())
    else:
        found = [pair or word for pair, word in _WORD.findall(unicodedata.normalize("NFKC", text).casefold())]
    return list(dict.fromkeys([word[:_WORD_LENGTH] for word in found]))[:_MOST_WORDS]


def indexed_words(text: str) -> str:
    return " ".join(words_of(text))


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


def project(connection: Connection, update: Update) -> None:
    """Follow the memberships that an update has written."""
    new = {each.number for each in update.outcomes}
    moved: dict[Group, set[int]] = defaultdict(set)
    for move in update.memberships:
        if (move.cited and move.group_id) or move.outcome_number not in new:
            moved[move.group].add(move.outcome_number)
    for group, numbers in moved.items():
        index_again(connection, group, update.context_hash, numbers)


def index_again(connection: Connection, group: Group, context_hash: str, numbers: Iterable[int]) -> None:
    """Index these outcomes in the groups that cite them now."""
    for part in parts(numbers):
        rows = connection.execute(_cited(group), {"context": context_hash, "numbers": part})
        members = [(context_hash, number, id_, indexed_words(text)) for number, id_, text in rows if id_]
        replace(connection, tables.REQUEST_WORDS[group], [(context_hash, each) for each in part], members)


def index_all(connection: Connection) -> None:
    for group, joined in tables.MEMBERSHIPS.items():
        for context_hash in connection.scalars(select(joined.c.context_hash).distinct()).all():
            numbers = select(joined.c.outcome_number).where(joined.c.context_hash == context_hash)
            index_again(connection, group, context_hash, connection.scalars(numbers.distinct()).all())


def erase_deleted(connection: Connection) -> None:
    """FTS5 only marks a deleted row's words, until it next merges that part of its index."""
    if connection.dialect.name == "sqlite":
        for table in tables.WORDS:
            connection.exec_driver_sql(f"INSERT INTO {table.name}_fts ({table.name}_fts) VALUES ('optimize')")


def replace(
    connection: Connection, table: Table, outcomes: Iterable[tuple[str, int]], members: Sequence[_Member]
) -> None:
    """Drop the rows of these outcomes, and add these members."""
    delete(connection, table, [{"context_hash": key, "outcome_number": number} for key, number in outcomes])
    groups = _group_numbers(
        connection, {(context_hash, group_id) for context_hash, _, group_id, _ in members}
    )
    # In order, and not by a trigger: FTS5 would write a segment for each row.
    rows = sorted(
        (groups[context_hash, group_id] << OUTCOME_BITS | number, context_hash, number, words)
        for context_hash, number, group_id, words in members
    )
    named = [{"key": k, "context_hash": c, "outcome_number": n, "words": words} for k, c, n, words in rows]
    insert_new(connection, table, named)
    if connection.dialect.name == "sqlite":
        statement = f"INSERT INTO {table.name}_fts (rowid, words) VALUES (?, ?)"
        driver(connection).executemany(statement, [(key, words) for key, _, _, words in rows])


@cache
def _cited(group: Group) -> Select[int, Any, str]:
    outcomes, joined = tables.outcomes, tables.MEMBERSHIPS[group]
    citing = select(case((joined.c.cited, joined.c.group_id))).where(tables.of_outcome(joined))
    latest = citing.order_by(joined.c.revision.desc()).limit(1).scalar_subquery()
    return select(outcomes.c.number, latest, outcomes.c.text).where(
        outcomes.c.context_hash == bindparam("context"),
        outcomes.c.number.in_(bindparam("numbers", expanding=True)),
    )


def _group_numbers(connection: Connection, groups: set[tuple[str, str]]) -> dict[tuple[str, str], int]:
    table = tables.group_numbers
    found = look_up(connection, table.c.group_id, (id_ for _, id_ in groups), "context_hash", "number")
    numbers = {(context_hash, group_id): number for group_id, context_hash, number in found}
    for context_hash, group_id in sorted(groups - numbers.keys()):
        row = {"context_hash": context_hash, "group_id": group_id}
        numbers[context_hash, group_id] = connection.scalar(table.insert().returning(table.c.number), row)
    return numbers
