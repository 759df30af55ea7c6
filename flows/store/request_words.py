"""Keeps the index of the words in each request that is in a gap or a cluster now.

A row's key is its group's number and then its outcome's, so a search learns the groups from the keys alone.
On SQLite, triggers tell the FTS5 table of deleted rows. On PostgreSQL, the words are a `tsvector`.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import islice
from typing import Any

import regex
from sqlalchemy import Connection, Delete, Table, bindparam, case, select

from openworld.flows.store import tables
from openworld.flows.store.statements import execute_kept, insert_new
from openworld.operators.text.words import UNSPACED
from openworld.schemas.update import Group, Update

OUTCOME_BITS = 36  # of a key. The other 27 number the groups
_WORD_LENGTH = 40  # characters of a word are indexed, and
_MOST_WORDS = 4_000  # this many different words of a request. PostgreSQL limits both
_NAMED = 5_000  # well within what one statement may name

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


def project(connection: Connection, updates: Sequence[Update]) -> None:
    """Follow the memberships that these updates have written."""
    texts = {(u.context_hash, each.number): each.outcome.text for u in updates for each in u.outcomes}
    moves = {
        (m.group, u.context_hash, m.outcome_number): m.group_id if m.cited else None
        for u in updates
        for m in u.memberships
    }
    members: dict[Group, list[_Member]] = defaultdict(list)
    older: dict[tuple[Group, str], list[int]] = defaultdict(list)
    for (group, context_hash, number), group_id in moves.items():
        if (context_hash, number) not in texts:
            older[group, context_hash].append(number)
        elif group_id:
            members[group].append(
                (context_hash, number, group_id, indexed_words(texts[context_hash, number]))
            )
    for (group, context_hash), numbers in older.items():
        members[group] += _stored(connection, group, context_hash, numbers)
    for group, table in tables.REQUEST_WORDS.items():
        # New outcomes too, because a write whose answer was lost is made again.
        remove(connection, table, [(context, number) for of, context, number in moves if of is group])
        add(connection, table, members[group])


def rewound(connection: Connection, group: Group, context_hash: str, numbers: Collection[int]) -> None:
    """Follow outcomes whose later memberships were dropped."""
    table = tables.REQUEST_WORDS[group]
    for part in parts(numbers):
        connection.execute(
            table.delete().where(table.c.context_hash == context_hash, table.c.outcome_number.in_(part))
        )
        add(connection, table, list(_stored(connection, group, context_hash, part)))


def index_all(connection: Connection) -> None:
    for group, joined in tables.MEMBERSHIPS.items():
        for context_hash in connection.scalars(select(joined.c.context_hash).distinct()).all():
            numbers = select(joined.c.outcome_number).where(joined.c.context_hash == context_hash)
            rewound(connection, group, context_hash, connection.scalars(numbers.distinct()).all())


def erase_deleted(connection: Connection) -> None:
    """FTS5 only marks a deleted row's words, until it next merges that part of its index."""
    if connection.dialect.name == "sqlite":
        for table in tables.WORDS:
            connection.exec_driver_sql(f"INSERT INTO {table.name}_fts ({table.name}_fts) VALUES ('optimize')")


def _stored(
    connection: Connection, group: Group, context_hash: str, numbers: Iterable[int]
) -> Iterator[_Member]:
    outcomes, joined = tables.outcomes, tables.MEMBERSHIPS[group]
    of_outcome = (joined.c.context_hash == context_hash) & (joined.c.outcome_number == outcomes.c.number)
    latest = (
        select(case((joined.c.cited, joined.c.group_id)))
        .where(of_outcome)
        .order_by(joined.c.revision.desc())
        .limit(1)
    )
    query = select(outcomes.c.number, latest.scalar_subquery(), outcomes.c.text)
    query = query.where(outcomes.c.context_hash == context_hash)
    for part in parts(numbers):
        rows = connection.execute(query.where(outcomes.c.number.in_(part)))
        yield from (
            (context_hash, number, group_id, indexed_words(text))
            for number, group_id, text in rows
            if group_id
        )


def remove(connection: Connection, table: Table, outcomes: Iterable[tuple[str, int]]) -> None:
    execute_kept(connection, _removal(table), [{"context": key, "outcome": n} for key, n in outcomes])


def add(connection: Connection, table: Table, members: Sequence[_Member]) -> None:
    if not members:
        return
    groups = _group_numbers(
        connection, {(context_hash, group_id) for context_hash, _, group_id, _ in members}
    )
    # In order, and not by a trigger: FTS5 would write a segment for each row.
    rows = sorted(
        (groups[context_hash, group_id] << OUTCOME_BITS | number, context_hash, number, words)
        for context_hash, number, group_id, words in members
    )
    names = table.c.keys()
    insert_new(connection, table, [dict(zip(names, row, strict=True)) for row in rows])
    if connection.dialect.name == "sqlite":
        statement = f"INSERT INTO {table.name}_fts (rowid, words) VALUES (?, ?)"
        connection.exec_driver_sql(statement, [(key, words) for key, _, _, words in rows])


def _group_numbers(connection: Connection, groups: set[tuple[str, str]]) -> Mapping[tuple[str, str], int]:
    table = tables.group_numbers
    numbers = {
        (row.context_hash, row.group_id): row.number
        for part in parts(group_id for _, group_id in groups)
        for row in connection.execute(select(table).where(table.c.group_id.in_(part)))
    }
    for context_hash, group_id in sorted(groups - numbers.keys()):
        added = table.insert().values(context_hash=context_hash, group_id=group_id).returning(table.c.number)
        numbers[context_hash, group_id] = connection.scalar(added)
    return numbers


@cache
def _removal(table: Table) -> Delete:
    return table.delete().where(
        table.c.context_hash == bindparam("context"), table.c.outcome_number == bindparam("outcome")
    )


def parts(items: Iterable[Any]) -> Iterator[list[Any]]:
    rest = iter(items)
    return iter(lambda: list(islice(rest, _NAMED)), [])
