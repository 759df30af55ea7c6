"""Search by words: in what a gap or a cluster says of itself, and in each of its stored requests."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import starmap
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    FromClause,
    Integer,
    Select,
    Table,
    Text,
    and_,
    cast,
    column,
    func,
    literal,
    or_,
    select,
    table,
    type_coerce,
)

from openworld.flows.store import tables
from openworld.flows.store.ids import current_ids
from openworld.flows.store.request_words import OUTCOME_BITS, words_of
from openworld.operators.text.words import COMMON_WORDS
from openworld.schemas.update import Group

_PREFIX_BYTES = 3  # a shorter word of a query stands only for itself, since it would begin too many
_ID_DIGITS = 4  # fewer would begin an old id by chance


class Query:
    def __init__(self, words: str) -> None:
        self._parts, self._words = _telling(words.casefold().split()), _telling(words_of(words))

    def __bool__(self) -> bool:
        return bool(self._parts)

    def is_in(self, texts: Iterable[str], ids: Iterable[str]) -> bool:
        """Whether each part of the query is anywhere in these texts, or begins one of these ids."""
        whole = "\n".join(texts).casefold()
        return all(
            part in whole or (len(part) >= _ID_DIGITS and any(id_.startswith(part) for id_ in ids))
            for part in self._parts
        )

    def is_in_one_of(self, requests: Iterable[str], context: Mapping[str, str]) -> bool:
        """Answer as the index would, for requests as `indexed_words` gives them."""
        wanted = [f" {word}" if _is_prefix(word) else f" {word} " for word in self.beyond(context)]
        return bool(wanted) and any(all(word in f" {each} " for word in wanted) for each in requests)

    def beyond(self, context: Mapping[str, str]) -> tuple[str, ...]:
        """Return the words that a request must have: those that do not name its context."""
        named = words_of(" ".join(context.values()))
        return tuple(word for word in self._words if word not in named)


class Search:
    """One query among the gaps, or among the clusters."""

    def __init__(self, connection: Connection, group: Group, query: Query) -> None:
        self._connection = connection
        self._table = tables.REQUEST_WORDS[group]
        self._query = query
        self._contexts = {
            c.context_hash: c.context for c in connection.scalars(select(tables.contexts.c.body))
        }
        self._current = current_ids(connection, group)
        self._ids: dict[str, list[str]] = defaultdict(list)
        for id_, current in self._current.items():
            self._ids[current].append(id_)
        self._words = {
            context_hash: query.beyond(context) for context_hash, context in self._contexts.items()
        }
        self._holders: dict[tuple[str, ...], set[str | None]] = {(): set()}

    def finds(self, id_: str, context_hash: str, texts: Iterable[str]) -> bool:
        context = context_words(self._contexts.get(context_hash, {}))
        if self._query.is_in([id_, *texts, *context], [context_hash, *self._ids[id_]]):
            return True
        words = self._words.get(context_hash, ())
        if words not in self._holders:
            self._holders[words] = set(map(self._current.get, self._holding(words)))
        return id_ in self._holders[words]

    def _holding(self, words: tuple[str, ...]) -> Iterable[str]:
        """Return the groups in which one request has all these words."""
        match, numbers = WordMatch(self._connection, self._table, words), tables.group_numbers
        held = select(match.keys().subquery().c.key.bitwise_rshift(literal(OUTCOME_BITS, Integer))).distinct()
        return self._connection.scalars(select(numbers.c.group_id).where(numbers.c.number.in_(held))).all()


class WordMatch:
    """The rows of a table of words that have all of `words`, and one term of each list in `terms`."""

    def __init__(
        self,
        connection: Connection,
        searched: Table,
        words: Iterable[str],
        terms: Iterable[Sequence[str]] = (),
    ) -> None:
        self._is_sqlite, self._table = connection.dialect.name == "sqlite", searched
        self._wanted = [[(word, _is_prefix(word))] for word in words]
        self._wanted += [[(each, False) for each in any_of] for any_of in terms]

    def __bool__(self) -> bool:
        return bool(self._wanted)

    def keys(self) -> Select[Any]:
        """Select them through the index."""
        if not self._is_sqlite:
            return select(self._table.c.key).where(self.test())
        name = f"{self._table.name}_fts"
        index = table(name, column("rowid"), column(name))
        query = self._spelt('"{}"', "*", " OR ", " AND ")
        return select(index.c.rowid.label("key")).where(index.c[name].match(query))

    def rows(self) -> FromClause:
        keys = self.keys().subquery()
        return keys.join(self._table, self._table.c.key == keys.c.key)

    def test(self) -> ColumnElement[bool]:
        """Test one row."""
        words = self._table.c.words
        if not self._is_sqlite:
            from sqlalchemy.dialects.postgresql import TSQUERY  # which would slow every command on SQLite

            return words.bool_op("@@")(cast(literal(self._spelt("'{}'", ":*", " | ", " & ")), TSQUERY))
        spaced = " " + type_coerce(words, Text) + " "

        def has(word: str, is_prefix: bool) -> ColumnElement[bool]:
            return func.instr(spaced, f" {word}" if is_prefix else f" {word} ") > 0

        return and_(*(or_(*starmap(has, any_of)) for any_of in self._wanted))

    def _spelt(self, quoted: str, prefix: str, either: str, both: str) -> str:
        return both.join(
            f"({either.join(quoted.format(word) + prefix * is_prefix for word, is_prefix in any_of)})"
            for any_of in self._wanted
        )


def context_words(context: Mapping[str, str]) -> list[str]:
    return [f"{key}={value}" for key, value in context.items()]


def _telling(words: list[str]) -> list[str]:
    """Leave out such words as "has" and "the", unless there are no others."""
    return [word for word in words if word not in COMMON_WORDS] or words


def _is_prefix(word: str) -> bool:
    return len(word.encode()) >= _PREFIX_BYTES
