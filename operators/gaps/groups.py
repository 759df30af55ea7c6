"""Put each scored outcome in a group, and report every outcome whose group changed because of it."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from msgspec import Struct, field

from openworld.operators.common.member import Member
from openworld.operators.common.sequential_tests import Recovery
from openworld.operators.common.users import User
from openworld.operators.gaps.search import Search
from openworld.operators.history.coverage import Coverage, CoverageState
from openworld.operators.history.outcomes import NO_GROUP, NO_SCOPE, History, HistoryState, Rows
from openworld.operators.history.scopes import Scope
from openworld.schemas.config import Config
from openworld.schemas.time import Seconds
from openworld.schemas.vector import Matrix, Vector


class GroupListener(Protocol):
    def outcome_moved(self, member: Member, vector: Vector, old: int, new: int, weight: int) -> None: ...
    def groups_merged(self, survivor: int, absorbed: int) -> None: ...


class GroupsState(Struct):
    history: HistoryState = field(default_factory=HistoryState)
    coverage: CoverageState = field(default_factory=CoverageState)
    recovery: Recovery = field(default_factory=Recovery)  # from the present outage
    healthy_rate: float | None = None  # before it


class Groups:
    def __init__(self, state: GroupsState, config: Config, listener: GroupListener) -> None:
        self.history = History(state.history, config)
        self.coverage = Coverage(state.coverage, self.history)
        self._state = state
        self._search = Search(self.coverage, config)
        self._listener = listener

    def group_of(self, member: Member, vector: Vector) -> int:
        return self.coverage.group_of(self._place(member, self.history.point_of(vector))[0])

    def scopes(self, group: int) -> list[Scope]:
        return [scope for _, scope in self.coverage.scopes_of(group)]

    def is_proven(self, group: int) -> bool:
        return any(scope.proven for scope in self.scopes(group))

    def naming_scope(self, group: int) -> Scope | None:
        """Return the scope that says what kind of gap a group is. A tool names more than its error does."""
        scopes = self.scopes(group)
        return min(scopes, key=lambda s: (s.is_ball, bool(s.trait and s.trait[0] == "error")), default=None)

    def luck(self, group: int) -> float:
        """Return the part of a group's failure rate that comes from its having been picked as a bad spot."""
        history, scopes = self.history, dict(self.coverage.scopes_of(group))
        sizes = np.bincount(history.columns.scope, history.weights(), max(scopes, default=0) + 1)[
            list(scopes)
        ]
        return float(sizes @ [scope.luck for scope in scopes.values()] / max(1, sizes.sum()))

    def failures_of(self, group: int) -> Rows:
        rows = self.coverage.rows_of(group)
        return rows.compress(self.history.columns.failed[rows])

    def observe(self, member: Member, vector: Vector, start: Seconds, *, insist: bool) -> int:
        """Return the outcome's group. `start` is the window's. With `insist`, a lone failure gets one."""
        history, coverage = self.history, self.coverage
        self._expire(start)
        history.make_room()
        if history.refit_likeness():
            coverage.follow_likeness()

        point = history.point_of(vector)
        key, nearest, nearness = self._place(member, point)
        group = coverage.group_of(key)
        row = history.add(member, vector, point, group, scope=key, nearest=nearest, nearness=nearness)
        if group != NO_GROUP:
            self._listener.outcome_moved(member, vector, NO_GROUP, group, 1)
            if (scope := coverage.scopes[key]).is_outage:
                self._weigh_outage(scope, failed=bool(member.failed))
        if row is None or not member.failed:
            return group
        self._search.follow(row)
        if insist and history.columns.scope[row] == NO_SCOPE:
            self._search.watch_alone(row)
        self.report()
        return int(history.columns.reported[row])

    def recall(self, outcome_id: str) -> Member | None:
        if left_out := self.history.state.left_out.get(outcome_id):
            return left_out.member
        return None if (row := self.history.row_of(outcome_id)) is None else self.history.state.members[row]

    def retract(self, outcome_id: str) -> Vector:
        """Take back an outcome that `recall` gave, as if it had never come, and return its vector."""
        history = self.history
        if left_out := history.state.left_out.pop(outcome_id, None):
            vector = left_out.vector.astype(np.float32)
            self._listener.outcome_moved(left_out.member, vector, left_out.group, NO_GROUP, 1)
            return vector
        row = history.row_of(outcome_id)
        assert row is not None
        vector = history.vectors(row)
        self._remove(np.array([row]))
        return vector

    def forget(self, user: User) -> list[Member]:
        """Take back a user's outcomes, and return them."""
        state = self.history.state
        left_out = [each.member for each in state.left_out.values() if user.is_(each.member.user_id)]
        for member in left_out:
            self.retract(member.outcome_id)
        rows = np.flatnonzero([user.is_(member.user_id) for member in state.members])
        members = self.history.members(rows)
        self._remove(rows)
        if any(not member.failed for member in members):
            state.refit_at = 0
        return left_out + members

    def recentre(self, group: int, kept: Matrix) -> None:
        """Leave no share of a vector that has gone in a group's balls. `kept` are its gap's vectors."""
        for key, scope in self.coverage.scopes_of(group):
            if scope.centre is not None:
                vectors = self.history.vectors(self.history.failures(self.coverage.rows(key)))
                if not len(vectors):
                    alike = self.history.likeness.project(kept) @ scope.centre
                    vectors = kept[alike >= min(scope.radius, alike.max())]
                self.coverage.centre_on(scope, vectors)

    def drop_unmet_traits(self, group: int, kept: Sequence[Member]) -> None:
        """Remove a group's traits that no outcome has any longer: they may quote a forgotten user."""
        met = {trait for member in (*self.history.state.members, *kept) for trait in member.traits}
        for key, scope in self.coverage.scopes_of(group):
            if scope.trait and scope.trait not in met:
                self.coverage.remove(key)

    def settle(self, group: int) -> None:
        """No part of it is regrouped elsewhere from now on."""
        for scope in self.scopes(group):
            scope.settled = scope.settled or scope.proven

    def begin_episode(self, group: int, rate: float) -> None:
        """A gap was resolved, or came back. What it held stays, and no longer says how often it fails."""
        for key, scope in self.coverage.scopes_of(group):
            if not scope.is_outage:
                self.history.columns.locked[self.coverage.rows(key)] = True
                scope.onset, scope.rate, scope.settled = self.history.state.count, rate, scope.proven
                scope.proven_at = scope.proven_at and scope.onset
        self.coverage.changed()

    def drop(self, group: int) -> None:
        """Its gap is gone, so it hears of no move. Other groups may take its outcomes."""
        if group == NO_GROUP:
            return
        for key, _ in self.coverage.scopes_of(group):
            self.coverage.remove(key)
        self.rename(group, NO_GROUP)
        self.report()

    def report(self) -> None:
        history, reported = self.history, self.history.columns.reported
        merges, self.coverage.merges = self.coverage.merges, []
        for survivor, absorbed in merges:
            self.rename(absorbed, survivor)
            self._listener.groups_merged(survivor, absorbed)
        groups = self.coverage.groups()
        moved = np.flatnonzero(groups != reported)
        for row, weight in zip(moved.tolist(), history.weights(moved).tolist(), strict=True):
            old, reported[row] = int(reported[row]), groups[row]
            member = history.state.members[row]
            self._listener.outcome_moved(member, history.vectors(row), old, int(groups[row]), weight)

    def rename(self, old: int, new: int) -> None:
        reported = self.history.columns.reported
        reported[reported == old] = new
        for left_out in self.history.state.left_out.values():
            left_out.group = new if left_out.group == old else left_out.group

    def _place(self, member: Member, point: Vector) -> tuple[int, int, float]:
        return self.coverage.placer.place_one(point, member.traits, self.history.state.count)

    def _remove(self, rows: Rows) -> None:
        history = self.history
        for row, member in zip(rows.tolist(), history.members(rows), strict=True):
            group = int(history.columns.reported[row])
            self._listener.outcome_moved(member, history.vectors(row), group, NO_GROUP, 1)
        history.remove(np.isin(np.arange(len(history)), rows))

    def _expire(self, start: Seconds) -> None:
        """A scope settles when it loses a failure, because its onset can no longer be compared."""
        scopes = self.coverage.scopes
        for key in set(self.history.expire(start).tolist()) - {NO_SCOPE}:
            scope = scopes[key]
            scope.settled = scope.settled or scope.proven
            is_spare = scope.end is not None and len(self.scopes(scope.group)) > 1
            if is_spare and not len(self.coverage.rows(key)):
                self.coverage.remove(key)

    def _weigh_outage(self, outage: Scope, *, failed: bool) -> None:
        """An outage ends on its own evidence, whatever a person has made of its gap."""
        state, history = self._state, self.history
        if state.healthy_rate is None:
            before = np.flatnonzero(history.columns.scope == NO_SCOPE)
            weights = history.weights(before)
            state.healthy_rate = float(weights @ history.columns.failed[before] / max(1, weights.sum()))
        state.recovery.add(failed=failed, baseline=state.healthy_rate, rate=outage.rate)
        if state.recovery.proven:
            outage.end, state.recovery, state.healthy_rate = history.state.count, Recovery(), None
            self.coverage.changed()
