"""Search by words: in what a gap or a cluster says of itself, and in each of its stored requests."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, lru_cache
from typing import Any, TypeVar

import regex
import sqlalchemy as sql
from sqlalchemy import ColumnElement, Connection, FromClause, Select, select

from openworld.flows.store import tables
from openworld.flows.store.columns import PostgresType
from openworld.flows.store.database import parts
from openworld.flows.store.read.pages import Queries
from openworld.operators.text.errors.masking import error_template
from openworld.operators.text.words import COMMON_WORDS, UNSPACED
from openworld.schemas.base import derive_id
from openworld.schemas.gap import Gap
from openworld.schemas.novelty import Cluster
from openworld.schemas.update import Group

_WORD_LENGTH = 40  # characters of a word are indexed, and
_MOST_WORDS = 4_000  # this many different words of a request. PostgreSQL limits both
_PREFIX_BYTES = 3  # a shorter word of a query stands only for itself, since it would begin too many
_ID_DIGITS = 4  # fewer would begin an old id by chance
_MANY, _FIRST_RUNS = 100_000, 30  # matches, and runs of a group
_TEST_COST = 3  # matches can be followed to their groups in the time that it takes to test one run

_Listed = TypeVar("_Listed", bound=Gap | Cluster)
_INDEXED = tables.outcome_words.c
_FTS = sql.table("outcome_words_fts", sql.column("rowid"), sql.column("outcome_words_fts")).c  # on SQLite

_ASCII_WORD = re.compile(rf"([a-z0-9]{{1,{_WORD_LENGTH}}})[a-z0-9]*")
# In a script without spaces, each character and the next stand for a word.
_WORD = rf"(?V1)(?=({UNSPACED.pattern}{{1,2}})).|([[\p{{L}}\p{{N}}\p{{M}}]--{UNSPACED.pattern}]+)"


def words_of(text: str) -> list[str]:
    """Return each word once, folded. It holds nothing that either database's query language would obey."""
    if text.isascii():
        found = _ASCII_WORD.findall(text.lower())
    else:
        folded = unicodedata.normalize("NFKC", text).casefold()
        found = [pair or word[:_WORD_LENGTH] for pair, word in regex.findall(_WORD, folded)]
    return list(dict.fromkeys(found))[:_MOST_WORDS]


@lru_cache(maxsize=4_096)
def term(field: str, value: str) -> str:
    """Stand for an exact value. It begins with a character that no word has, so the two never meet."""
    return f"§{derive_id(field, value)[:12]}"


def error_terms(error: str) -> list[str]:
    """One for each word of its template, so that a template with more values masked finds it too."""
    return [term("error", word) for word in words_of(error_template(error))]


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
        """Answer as the index would, for requests as their `words_of` with spaces between."""
        wanted = [_spaced(word) for word in self.beyond(context)]
        return bool(wanted) and any(all(word in f" {each} " for word in wanted) for each in requests)

    def beyond(self, context: Mapping[str, str]) -> tuple[str, ...]:
        """Return the words that a request must have: those that do not name its context."""
        named = words_of(" ".join(context.values()))
        return tuple(word for word in self._words if word not in named)


class Search(Queries):
    def among(
        self, group: Group, listed: list[_Listed], words: str, texts_of: Callable[[_Listed], Iterable[str]]
    ) -> list[_Listed]:
        """Return the gaps or clusters that have the words in their own texts, or in one of their requests."""
        if not (query := Query(words)):
            return listed
        stored = self._all(tables.bodies(tables.contexts))
        named = {each.context_hash: context_words(each.context) for each in stored}
        rest = {each.context_hash: query.beyond(each.context) for each in stored}
        aliases = defaultdict(list)
        for id_, current in self.current_ids(group).items():
            aliases[current].append(id_)

        @cache
        def holding(wanted: tuple[str, ...]) -> set[str]:
            match = WordMatch(self._connection, wanted)
            return self.groups_with(group, match) if match else set()

        def matches(each: _Listed) -> bool:
            texts = [each.id, *texts_of(each), *named.get(each.context_hash, ())]
            is_in_own = query.is_in(texts, [each.context_hash, *aliases[each.id]])
            return is_in_own or each.id in holding(rest.get(each.context_hash, ()))

        return list(filter(matches, listed))

    def groups_with(self, group: Group, match: "WordMatch") -> set[str]:
        """Return the groups that cite a match.

        A common word has too many matches to follow, but most groups have one among their first runs.
        """
        joined, current = tables.MEMBERSHIPS[group], self.current_ids(group)

        def citing(candidates: Select[Any]) -> set[str]:
            return {current[id_] for id_ in self._citing(group, candidates) if id_ in current}

        if self._count(match.keys().limit(_MANY)) < _MANY:
            return citing(match.outcomes())
        runs = select(joined.c.context_hash, joined.c.outcome_number.label("number"))
        groups = select(joined.c.group_id, sql.func.count()).group_by(joined.c.group_id).subquery()
        its = runs.where(joined.c.group_id == groups.c.group_id, joined.c.cited, tables.is_latest(joined))
        first = its.order_by("number").limit(_FIRST_RUNS).correlate(groups).subquery()
        tried = self._rows(select(groups, select(first).where(match.has(first)).exists()))
        found = {current[id_] for id_, _, has_match in tried if has_match and id_ in current}

        # For the other groups, test all their runs or follow all the matches, whichever is less work.
        sizes = {id_: size for id_, size, _ in tried if id_ in current and current[id_] not in found}
        work = _TEST_COST * sum(sizes.values())
        if self._count(match.keys().limit(work)) < work:
            return citing(match.outcomes())
        rest = (runs.where(joined.c.group_id.in_(part)).subquery() for part in parts(sizes))
        return found.union(*(citing(select(each).where(match.has(each))) for each in rest))

    def _citing(self, group: Group, candidates: Select[Any]) -> list[str]:
        """Return the stored ids of the groups that cite these outcomes, each a context and a `number`."""
        joined, runs = tables.MEMBERSHIPS[group], candidates.subquery()
        citing = select(sql.case((joined.c.cited, joined.c.group_id))).where(tables.of_outcome(joined, runs))
        latest = citing.order_by(joined.c.revision.desc()).limit(1).scalar_subquery()
        return self._all(select(latest).select_from(runs).distinct())


class WordMatch:
    """The outcomes that have all of `words`, and one term of each list in `terms`."""

    def __init__(self, connection: Connection, words: Iterable[str], *terms: Sequence[str]) -> None:
        self._is_sqlite = connection.dialect.name == "sqlite"
        self._wanted = [*([word] for word in words), *terms]

    def __bool__(self) -> bool:
        return bool(self._wanted)

    def keys(self) -> Select[Any]:
        """Select the numbers of their rows of words, from the index alone."""
        if not self._is_sqlite:
            return select(_INDEXED.number).where(self._test())
        query = self._spelt('"{}"', "*", " OR ", " AND ")
        return select(_FTS.rowid).where(_FTS.outcome_words_fts.match(query))

    def outcomes(self) -> Select[Any]:
        query = select(_INDEXED.context_hash, _INDEXED.outcome_number.label("number"))
        return query.where(_INDEXED.number.in_(self.keys()) if self._is_sqlite else self._test())

    def has(self, runs: FromClause) -> ColumnElement[bool]:
        """Test the enclosing query's outcome, in a subquery where no planner can start from the index."""
        return select(self._test()).where(tables.of_outcome(tables.outcome_words, runs)).scalar_subquery()

    def _test(self) -> ColumnElement[bool]:
        if not self._is_sqlite:
            query = self._spelt("'{}'", ":*", " | ", " & ")
            return _INDEXED.words.bool_op("@@")(sql.cast(sql.literal(query), PostgresType("TSQUERY")))
        spaced = " " + sql.type_coerce(_INDEXED.words, sql.Text) + " "
        found = ([sql.func.instr(spaced, _spaced(word)) > 0 for word in any_of] for any_of in self._wanted)
        return sql.and_(*(sql.or_(*any_of) for any_of in found))

    def _spelt(self, quoted: str, prefix: str, either: str, both: str) -> str:
        return both.join(
            f"({either.join(quoted.format(word) + prefix * _is_prefix(word) for word in any_of)})"
            for any_of in self._wanted
        )


def context_words(context: Mapping[str, str]) -> list[str]:
    return [f"{key}={value}" for key, value in context.items()]


def _telling(words: list[str]) -> list[str]:
    """Leave out such words as "has" and "the", unless there are no others."""
    return [word for word in words if word not in COMMON_WORDS] or words


def _is_prefix(word: str) -> bool:
    return len(word.encode()) >= _PREFIX_BYTES and not word.startswith("§")


def _spaced(word: str) -> str:
    """Return what a text has if it matches the word, once the text has a space at each end."""
    return f" {word}" if _is_prefix(word) else f" {word} "
