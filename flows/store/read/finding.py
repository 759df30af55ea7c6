"""Finds outcomes by a filter, latest first.

Each part of a filter can list its candidates through an index. If one has few, only those are tested.
Otherwise matches are common, and a walk back from the latest outcome soon fills a page.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, and_, false, func, select, true

from openworld.flows.store import tables
from openworld.flows.store.read.outcomes import Key, OutcomeReader, StoredOutcome, latest_group
from openworld.flows.store.read.pages import (
    CANDIDATES_NAMED,
    Page,
    Slice,
    UnknownIdError,
    some,
)
from openworld.flows.store.read.search import WordMatch, error_terms, term, words_of
from openworld.schemas.base import Value
from openworld.schemas.signals import VerdictSource
from openworld.schemas.update import Group

FEW = 20_000  # candidates. Up to this many are all tested, and so have a total
_OUTCOMES = tables.outcomes


class Standing(StrEnum):
    FAILED = "failed"
    SUCCEEDED = "succeeded"
    UNSCORED = "unscored"


class OutcomeFilter(Value, frozen=True, kw_only=True):
    """Every part that is given must hold. All but `words` and `error` match a whole value exactly."""

    ids: Sequence[str] = ()  # any of these
    numbers: Sequence[int] | None = None  # any of these, in `context_hash`
    context_hash: str | None = None
    gap: str | None = None  # an id, or the start of one
    cluster: str | None = None
    unexplained: bool = False  # failures that no gap which was ever confirmed holds
    sessions: Sequence[str] = ()  # any of these spellings
    users: Sequence[str] = ()
    release: str | None = None
    tool: str | None = None
    failed_tool: str | None = None  # a call of it gave an error
    attribute: str | None = None  # such as model=small, strategy=deferred or learning=ID
    error: str | None = None  # the run met errors with these words, whatever their ids and numbers
    verdict: Standing | None = None
    source: VerdictSource | None = None
    signal: str | None = None
    since: datetime | None = None
    until: datetime | None = None  # the first time that is left out
    words: str = ""  # in its request or its errors


class _Part(NamedTuple):
    test: ColumnElement[bool]  # of the enclosing query's outcome
    candidates: Select[Any]  # a context hash and a number for each outcome that may pass
    counted: Select[Any] | None = None  # if all of those pass: a row for each, and quicker to count


class Finder(OutcomeReader):
    def page(self, wanted: OutcomeFilter, part: Slice) -> Page[StoredOutcome]:
        keys = self.keys(wanted, part)
        return keys.holding(self.at(keys.items))

    def keys(self, wanted: OutcomeFilter, part: Slice) -> Page[Key]:
        parts = list(self._parts(wanted)) or [_Part(true(), _where())]
        size, shortest = min(((self._size(each), each) for each in parts), key=lambda each: each[0])
        tests = [~self._is_explained()] if wanted.unexplained else []  # no index lists these
        if size > FEW:
            return self._latest([*tests, *(each.test for each in parts)], part)
        tests += [each.test for each in parts if not (each is shortest and each.counted is not None)]
        return self._among(shortest, tests, part)

    def one(self, name: str) -> StoredOutcome:
        """Find an outcome by its key, by its id, or by the start of its id."""
        if (key := Key.parse(name)) and (found := self.at([key])):
            return found[0]
        id_ = _OUTCOMES.c.id
        for test in (id_ == name, (id_ > name) & (id_ < f"{name}\U0010ffff")) if name else ():
            found = self.at(sorted(map(Key._make, self._rows(_where(test).limit(CANDIDATES_NAMED + 1)))))
            if len(found) == 1:
                return found[0]
            if keys := [_described(each) for each in found]:
                raise UnknownIdError(f"{name!r} matches several outcomes. Give a key: {some(keys)}")
        raise UnknownIdError(f"no stored outcome has an id that starts with {name!r}")

    def latest_arrival(self) -> tuple[float, bool]:
        """Return when the latest outcome was stored, and whether its log has times."""
        query = select(_OUTCOMES.c.arrival, _OUTCOMES.c.timed).order_by(_OUTCOMES.c.time.desc()).limit(1)
        arrival, timed = self._connection.execute(query).first() or (0.0, True)
        return arrival, timed

    def _size(self, listed: _Part) -> int:
        rows = listed.candidates if listed.counted is None else listed.counted
        return self._count(rows.limit(FEW + 1))

    def _among(self, listed: _Part, tests: Sequence[ColumnElement[bool]], part: Slice) -> Page[Key]:
        """The tests are in a subquery, where no planner can start from another index."""
        context_hash, number = listed.candidates.subquery().c
        this = _OUTCOMES.c.context_hash == context_hash, _OUTCOMES.c.number == number
        time = select(_OUTCOMES.c.time).where(*this, *tests).scalar_subquery()
        rows = self._rows(select(time, context_hash, number))
        page = part.of(sorted({tuple(row) for row in rows if row[0] is not None}, reverse=True))
        return page.holding([Key(*row[1:]) for row in page.items])

    def _latest(self, tests: Sequence[ColumnElement[bool]], part: Slice) -> Page[Key]:
        order = (_OUTCOMES.c[name].desc() for name in ("time", "context_hash", "number"))
        query = _where(*tests).order_by(*order).offset(part.offset).limit(part.limit + 1)
        return part.page(list(map(Key._make, self._connection.execute(query))))

    def _parts(self, wanted: OutcomeFilter) -> Iterator[_Part]:
        columns = _OUTCOMES.c
        if wanted.context_hash:  # as an expression, or its index would be preferred to that of time
            in_context = _where(columns.context_hash == wanted.context_hash)
            yield _Part(columns.context_hash + "" == wanted.context_hash, in_context)
        period = [columns.time >= wanted.since.timestamp()] if wanted.since else []
        period += [columns.time < wanted.until.timestamp()] if wanted.until else []
        tests = [and_(*period)] if period else []
        tests += [columns.id.in_(wanted.ids)] if wanted.ids else []
        if wanted.numbers is not None:
            tests += [(columns.context_hash == wanted.context_hash) & columns.number.in_(wanted.numbers)]
        tests += [columns.release == wanted.release] if wanted.release else []
        yield from (_Part(test, _where(test)) for test in tests)
        for group, prefix in ((Group.GAP, wanted.gap), (Group.CLUSTER, wanted.cluster)):
            if prefix:
                yield self._in_group(group, prefix)
        if wanted.words.strip() and not words_of(wanted.words):
            yield _Part(false(), _where(false()))
        if match := WordMatch(self._connection, words_of(wanted.words), *_terms(wanted)):
            yield _Part(match.has(_OUTCOMES), match.outcomes(), match.keys())

    def _in_group(self, group: Group, prefix: str) -> _Part:
        joined = tables.MEMBERSHIPS[group]
        aliases = self._aliases_of(group, self._expand_id(group, prefix))
        ever = select(joined.c.context_hash, joined.c.outcome_number).where(joined.c.group_id.in_(aliases))
        return _Part(latest_group(joined.alias()).in_(aliases), ever)

    def _is_explained(self) -> ColumnElement[bool]:
        confirmed = {gap.id for gap in self._all(tables.bodies(tables.gaps)) if gap.confirmed_at}
        ids = [id_ for id_, now in self.current_ids(Group.GAP).items() if now in confirmed]
        return func.coalesce(latest_group(tables.failures), "").in_(ids)


def _where(*tests: ColumnElement[bool]) -> Select[Any]:
    return select(_OUTCOMES.c.context_hash, _OUTCOMES.c.number).where(*tests)


def _terms(wanted: OutcomeFilter) -> list[list[str]]:
    """An outcome must have one term of each list."""
    values: list[tuple[str, Sequence[str | None]]] = [
        ("session", wanted.sessions),
        ("user", wanted.users),
        ("tool", [wanted.tool]),
        ("failed tool", [wanted.failed_tool]),
        ("attribute", [wanted.attribute]),
        ("verdict", [wanted.verdict]),
        ("verdict", [Standing.FAILED if wanted.unexplained else None]),
        ("source", [wanted.source]),
        ("signal", [wanted.signal]),
    ]
    exact = [[term(field, each) for each in any_of if each] for field, any_of in values]
    terms = [*filter(None, exact), *([each] for each in (error_terms(wanted.error) if wanted.error else ()))]
    if terms or wanted.words:  # these have their own indexes, which cannot tell that a combination is rare
        named = {"context": wanted.context_hash, "release": wanted.release}
        terms += [[term(field, value)] for field, value in named.items() if value]
    return terms


def _described(outcome: StoredOutcome) -> str:
    release = f", release {outcome.release!r}" if outcome.release else ""
    return f"{outcome.key} (id {outcome.id!r}{release})"
