"""The stored gaps and their solutions: filters, orders and counts."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from enum import StrEnum
from operator import attrgetter
from typing import Any

from msgspec.structs import replace
from sqlalchemy import Select, case, func, select

from openworld.flows.store.ids import expand_group_id
from openworld.flows.store.read.pages import Page, Queries, Slice
from openworld.flows.store.read.releases import Releases
from openworld.flows.store.read.search import Query, Search
from openworld.flows.store.statements import parts
from openworld.flows.store.tables import OF_GAP, bodies, gaps, in_context, solutions
from openworld.schemas.base import Value
from openworld.schemas.gap import BaselineSource, Category, Gap, Kind, Severity, Status, is_quiet
from openworld.schemas.solution import CreateManualLearning, Solution
from openworld.schemas.update import Group


class GapOrder(StrEnum):
    WORST = "worst"
    AVOIDABLE = "avoidable"
    LATEST = "latest"
    RATE = "rate"


_FIELD_ORDERS = {GapOrder.RATE: attrgetter("failure_rate"), GapOrder.LATEST: attrgetter("last_seen")}
_CONFIRMED = gaps.c.status == Status.CONFIRMED.value
_APPLIED = solutions.c.applied_at.is_not(None)  # now or earlier
_WORST_FIRST = (
    case((_CONFIRMED, gaps.c.ranking_rate)).desc().nulls_last(),
    gaps.c.severity_rank.desc(),
    gaps.c.failure_count.desc(),
    gaps.c.id,
)


def ranking_rate(gap: Gap) -> float | None:
    """Confirmed gaps are ranked by this, so that a sharp gap comes before the mild one that it lies in."""
    if not gap.failure_count or is_quiet(gap):  # it has no rate now
        return None
    # Rates say nothing where next to everything fails. These gaps tie, and their counts decide.
    return 1.0 if gap.baseline_source is BaselineSource.STAND_IN else gap.expected_rate


class GapFilter(Value, frozen=True):
    """An empty part lets every gap through."""

    statuses: Sequence[Status] = ()
    severities: Sequence[Severity] = ()
    categories: Sequence[Category] = ()
    context_hash: str | None = None
    words: str = ""
    kinds: Sequence[Kind] = ()
    release: str | None = None  # that one of its outcomes has


class Suggestion(Value, frozen=True, kw_only=True):
    gap_id: str
    gap_title: str
    gap_status: Status
    gap_last_command: int
    context_hash: str
    solution: Solution


class GapSummary(Value, frozen=True, kw_only=True):
    gap_count: int
    by_status: dict[Status, int]
    confirmed_by_severity: dict[Severity, int]
    confirmed_by_category: dict[Category, int]
    confirmed_by_kind: dict[Kind, int]


class GapReader(Queries):
    def gaps(self, status: Status | None = None, context_hash: str | None = None) -> list[Gap]:
        """Worst first."""
        query = self._filtered(GapFilter([status] if status else [], context_hash=context_hash))
        return self._with_solutions(self._all(query.order_by(*_WORST_FIRST)))

    def gap(self, prefix: str) -> Gap:
        """Find a gap by the start of its id, or of one that merged into it."""
        return self.gap_in(None, expand_group_id(self._connection, Group.GAP, prefix))

    def gap_in(self, context_hash: str | None, id_: str) -> Gap:
        return self._with_solutions(self._all(bodies(gaps, context_hash, id=id_)))[0]

    def gap_page(self, wanted: GapFilter, order: GapOrder, part: Slice) -> Page[Gap]:
        first = [gaps.c.avoidable_failures.desc().nulls_last()] if order == GapOrder.AVOIDABLE else []
        query = self._filtered(wanted).order_by(*first, *_WORST_FIRST)
        if order not in _FIELD_ORDERS and not wanted.words:
            page = self._page(query, part, counted=True)
        else:  # here, because SQLite folds the case of ASCII alone
            found = self._matching(self._all(query), Query(wanted.words))
            if order in _FIELD_ORDERS:
                found.sort(key=_FIELD_ORDERS[order], reverse=True)
            page = part.of(found)
        return page.holding(self._with_solutions(page.items))

    def gap_ids(self, wanted: GapFilter) -> set[str]:
        """The gaps that pass a filter, whatever its words."""
        return set(self._all(self._filtered(wanted).with_only_columns(gaps.c.id)))

    def gap_counts(self, context_hash: str | None = None) -> dict[Status, int]:
        counts = self._counts_by("status", context_hash)
        return {status: counts[status] for status in Status}

    def gap_summary(self, context_hash: str | None = None) -> GapSummary:
        by_status = self.gap_counts(context_hash)
        ranks, categories, kinds = (
            self._counts_by(name, context_hash, _CONFIRMED) for name in ("severity_rank", "category", "kind")
        )
        return GapSummary(
            gap_count=sum(by_status.values()),
            by_status=by_status,
            confirmed_by_severity={each: ranks[each.rank] for each in reversed(Severity)},
            confirmed_by_category={each: categories[each] for each in Category},
            confirmed_by_kind={each: kinds[each] for each in Kind},
        )

    def learnings(self) -> dict[str, list[str]]:
        """What people wrote for the agent, by the id of the gap that it was applied to."""
        found = defaultdict(list)
        for gap_id, solution in self._rows(select(solutions.c.gap_id, solutions.c.body).where(_APPLIED)):
            if isinstance(action := solution.action, CreateManualLearning):
                found[gap_id].append(action.instructions or action.draft)
        return found

    def solution_page(self, applied: bool | None, context_hash: str | None, part: Slice) -> Page[Suggestion]:
        offered = ~_APPLIED & _CONFIRMED
        wanted = {True: _APPLIED, False: offered, None: _APPLIED | offered}[applied]
        query = select(gaps.c.body, solutions.c.body).join(solutions, OF_GAP)
        query = query.where(wanted, *in_context(gaps, context_hash))
        query = query.order_by(solutions.c.applied_at.desc().nulls_last(), *_WORST_FIRST, solutions.c.place)
        rows = self._rows(query.offset(part.offset).limit(part.limit + 1))
        return part.page([_suggestion(*row) for row in rows], self._count(query))

    def topicless_solutions(self, context_hash: str) -> list[Solution]:
        """The solutions that are applied to a context's gaps that are no topic."""
        query = bodies(solutions, context_hash).join(gaps, OF_GAP).order_by(gaps.c.id, solutions.c.place)
        found = self._all(query.where(_APPLIED, gaps.c.kind != Kind.TOPIC.value))
        return [solution for solution in found if solution.applied_at]

    def _filtered(self, wanted: GapFilter) -> Select[Any]:
        any_of: dict[str, Sequence[object]] = {
            "status": wanted.statuses,
            "severity_rank": [each.rank for each in wanted.severities],
            "category": wanted.categories,
            "kind": wanted.kinds,
        }
        conditions = [gaps.c[name].in_(values) for name, values in any_of.items() if values]
        if wanted.release:
            conditions.append(gaps.c.id.in_(Releases(self._connection).gap_ids(wanted.release)))
        return bodies(gaps, wanted.context_hash).where(*conditions)

    def _matching(self, found: list[Gap], words: Query) -> list[Gap]:
        if not words:
            return found
        search, learned = Search(self._connection, Group.GAP, words), self.learnings()

        def texts(gap: Gap) -> Iterable[str]:
            causes = (cause.value for cause in gap.causes)
            return [gap.title, gap.subject or "", *gap.examples, *causes, *learned.get(gap.id, ())]

        return [gap for gap in found if search.finds(gap.id, gap.context_hash, texts(gap))]

    def _with_solutions(self, found: list[Gap]) -> list[Gap]:
        suggested = defaultdict(list)
        query = select(solutions.c.gap_id, solutions.c.body).order_by(solutions.c.place)
        for part in parts(found):
            contexts, ids = {gap.context_hash for gap in part}, [gap.id for gap in part]
            its = query.where(solutions.c.context_hash.in_(contexts), solutions.c.gap_id.in_(ids))
            for id_, each in self._rows(its):
                suggested[id_].append(each)
        return [replace(gap, solutions=tuple(suggested[gap.id])) for gap in found]

    def _counts_by(self, name: str, context_hash: str | None, *conditions: Any) -> Counter[Any]:
        query = select(gaps.c[name], func.count()).where(*in_context(gaps, context_hash), *conditions)
        return Counter(dict(self._rows(query.group_by(gaps.c[name]))))


def _suggestion(gap: Gap, solution: Solution) -> Suggestion:
    return Suggestion(
        gap_id=gap.id,
        gap_title=gap.title,
        gap_status=gap.status,
        gap_last_command=gap.last_command,
        context_hash=gap.context_hash,
        solution=solution,
    )
