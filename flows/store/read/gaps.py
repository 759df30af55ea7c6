"""The stored gaps and their solutions: filters, orders and counts."""

from collections import Counter
from collections.abc import Sequence
from enum import StrEnum
from operator import attrgetter, itemgetter
from typing import Any

from sqlalchemy import Select, case, func, select

from openworld.flows.store.read.pages import Page, Queries, Slice
from openworld.flows.store.read.search import Search, WordMatch, term
from openworld.flows.store.tables import bodies, gaps, in_context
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


def was_tried(gap: Gap) -> bool:
    return any(map(_decided_at, gap.solutions))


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
        return self._all(query.order_by(*_WORST_FIRST))

    def gap(self, prefix: str) -> Gap:
        """Find a gap by the start of its id, or of one that merged into it."""
        return self.gap_in(None, self._expand_id(Group.GAP, prefix))

    def gap_in(self, context_hash: str | None, id_: str) -> Gap:
        found: Gap = self._one(bodies(gaps, context_hash, id=id_))
        return found

    def gap_page(self, wanted: GapFilter, order: GapOrder, part: Slice) -> Page[Gap]:
        first = [gaps.c.avoidable_failures.desc().nulls_last()] if order == GapOrder.AVOIDABLE else []
        query = self._filtered(wanted).order_by(*first, *_WORST_FIRST)
        if order not in _FIELD_ORDERS and not wanted.words:
            return self._page(query, part, counted=True)
        found = Search(self._connection).among(Group.GAP, self._all(query), wanted.words, _texts)
        if order in _FIELD_ORDERS:
            found.sort(key=_FIELD_ORDERS[order], reverse=True)
        return part.of(found)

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

    def solution_page(self, applied: bool | None, context_hash: str | None, part: Slice) -> Page[Suggestion]:
        """Those that were applied, latest first, and then those that are suggested for confirmed gaps."""
        wanted = gaps.c.was_tried if applied else gaps.c.was_tried | _CONFIRMED
        listed = self._all(bodies(gaps, context_hash).where(wanted).order_by(*_WORST_FIRST))
        found = [(_decided_at(each), gap, each) for gap in listed for each in gap.solutions]
        tried = sorted(filter(itemgetter(0), found), key=itemgetter(0), reverse=True)
        offered = [each for each in found if not each[0] and each[1].status is Status.CONFIRMED]
        page = part.of({True: tried, False: offered, None: tried + offered}[applied])
        return page.holding([_suggestion(gap, solution) for _, gap, solution in page.items])

    def topicless_solutions(self, context_hash: str) -> list[Solution]:
        """The solutions that are applied to a context's gaps that are no topic."""
        query = bodies(gaps, context_hash, was_tried=True).where(gaps.c.kind != Kind.TOPIC.value)
        found = self._all(query.order_by(gaps.c.id))
        return [each for gap in found for each in gap.solutions if each.applied_at]

    def _filtered(self, wanted: GapFilter) -> Select[Any]:
        any_of: dict[str, Sequence[object]] = {
            "status": wanted.statuses,
            "severity_rank": [each.rank for each in wanted.severities],
            "category": wanted.categories,
            "kind": wanted.kinds,
        }
        conditions = [gaps.c[name].in_(values) for name, values in any_of.items() if values]
        if wanted.release:
            match = WordMatch(self._connection, (), [term("release", wanted.release)])
            conditions.append(gaps.c.id.in_(Search(self._connection).groups_with(Group.GAP, match)))
        return bodies(gaps, wanted.context_hash).where(*conditions)

    def _counts_by(self, name: str, context_hash: str | None, *conditions: Any) -> Counter[Any]:
        query = select(gaps.c[name], func.count()).where(*in_context(gaps, context_hash), *conditions)
        return Counter(dict(self._rows(query.group_by(gaps.c[name]))))


def learnings(gap: Gap) -> list[str]:
    """Return what people wrote for the agent."""
    actions = (each.action for each in gap.solutions if _decided_at(each))
    return [each.instructions or each.draft for each in actions if isinstance(each, CreateManualLearning)]


def _texts(gap: Gap) -> list[str]:
    return [gap.title, gap.subject or "", *gap.examples, *(c.value for c in gap.causes), *learnings(gap)]


def _decided_at(solution: Solution) -> float:
    """Return when it was applied or withdrawn, or 0."""
    time = solution.applied_at or solution.withdrawn_at
    return time.timestamp() if time else 0


def _suggestion(gap: Gap, solution: Solution) -> Suggestion:
    return Suggestion(
        gap_id=gap.id,
        gap_title=gap.title,
        gap_status=gap.status,
        gap_last_command=gap.last_command,
        context_hash=gap.context_hash,
        solution=solution,
    )
