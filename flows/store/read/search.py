"""Search by words: in what a gap or a cluster says of itself, and in each of its stored requests."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from sqlalchemy import Connection, select, text

from openworld.flows.store import tables
from openworld.flows.store.ids import current_ids
from openworld.flows.store.request_words import OUTCOME_BITS, words_of
from openworld.schemas.update import Group

_PREFIX_BYTES = 3  # a shorter word of a query stands only for itself, since it would begin too many
_ID_DIGITS = 4  # fewer would begin an old id by chance


class Query:
    def __init__(self, words: str) -> None:
        self._parts, self._words = words.casefold().split(), words_of(words)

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
        self._table = tables.REQUEST_WORDS[group].name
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
        if self._connection.dialect.name == "sqlite":
            keys = f"rowid >> {OUTCOME_BITS} FROM {self._table}_fts WHERE {self._table}_fts MATCH :words"
            terms = " ".join(f'"{word}"' + "*" * _is_prefix(word) for word in words)
        else:
            keys = f"key >> {OUTCOME_BITS} FROM {self._table} WHERE words @@ CAST(:words AS tsquery)"
            terms = " & ".join(f"'{word}'" + ":*" * _is_prefix(word) for word in words)
        statement = text(f"SELECT group_id FROM group_numbers WHERE number IN (SELECT DISTINCT {keys})")
        return self._connection.scalars(statement, {"words": terms}).all()


def context_words(context: Mapping[str, str]) -> list[str]:
    return [f"{key}={value}" for key, value in context.items()]


def _is_prefix(word: str) -> bool:
    return len(word.encode()) >= _PREFIX_BYTES
