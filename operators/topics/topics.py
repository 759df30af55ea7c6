"""Place each scored outcome, and report every outcome whose topic changed because of it."""

from typing import Protocol

import numpy as np
from msgspec import Struct, field

from openworld.operators.common.member import Member
from openworld.operators.common.users import User
from openworld.operators.topics.division import divide
from openworld.operators.topics.metric import Metric
from openworld.operators.topics.outage import Outage
from openworld.operators.topics.recent import BEYOND_REACH, NO_SPOT, NO_TOPIC, UNEXPLAINED, Recent, Rows
from openworld.operators.topics.space import Space, session_say
from openworld.operators.topics.spots import Spots, SpotsState
from openworld.schemas.config import Config
from openworld.schemas.time import Seconds
from openworld.schemas.vector import Matrix, Vector


class TopicListener(Protocol):
    def outcome_moved(self, member: Member, vector: Vector, old: int, new: int) -> None: ...
    def topics_merged(self, survivor: int, absorbed: int) -> None: ...


class TopicsState(Struct):
    recent: Recent = field(default_factory=Recent)
    metric: Metric = field(default_factory=Metric)
    spots: SpotsState = field(default_factory=SpotsState)
    outage: Outage = field(default_factory=Outage)


class Topics:
    def __init__(self, state: TopicsState, config: Config, listener: TopicListener) -> None:
        state.recent.capacity = state.recent.capacity or config.limits.recent_outcomes  # for its life
        self._enough = config.response.surface_threshold
        self.space = Space(state.recent, state.metric, session_say(self._enough))
        self.outage = state.outage
        self._recent = state.recent
        self._spots = Spots(state.spots, self.space, config)
        self._listener = listener

    def topic_of(self, vector: Vector) -> int:
        return self._spots.topic_of(self._spots.locate(self.space.metric.project(vector))[0])

    def stands_out(self, topic: int) -> bool:
        """Say whether a topic's failures passed the test that allows for how long the search has run."""
        return topic != NO_TOPIC and (topic == self.outage.topic or self._spots.is_proven(topic))

    def is_settled(self, topic: int) -> bool:
        """Say whether some of its first failures are forgotten, or a person has ruled on it."""
        return self._spots.is_settled(topic)

    def stood_at(self, topic: int) -> Seconds | None:
        """Return when a part of this topic first stood out alone. It may have been in another since."""
        return self._spots.stood_at(topic)

    def observe(self, member: Member, vector: Vector, now: Seconds, start: Seconds, *, insist: bool) -> int:
        """Return the outcome's topic. `start` is the window's. With `insist`, a lone failure gets one."""
        recent, space = self._recent, self.space
        while (old := recent.expired(start)) is not None:
            self._spots.expire(old, start)
        row = space.add(member, vector, now)
        if refitted := recent.count > space.metric.due:
            space.refit()
            self._spots.follow_metric()

        if recent.fit[row] == UNEXPLAINED:  # unless a spot took it just now
            self._place(row, insist=insist)
        if member.failed or refitted or recent.topic[row] != NO_TOPIC:  # a success moves only itself
            self._report()
        return int(recent.topic[row])

    def retract(self, row: int) -> None:
        """Take an outcome back, as if it had never come."""
        self._recent.assign(row, NO_SPOT, NO_TOPIC, UNEXPLAINED)
        self._report()
        self.space.clear(row)

    def forget(self, user: User) -> list[Member]:
        """Take back a user's outcomes, and return them."""
        recent = self._recent
        rows = np.flatnonzero([bool(member and user.is_(member.user_id)) for member in recent.members])
        members = recent.members_at(rows)
        if recent.successes[rows].any():
            self.space.metric.due = 0  # it is fitted to the successes, so again with the next outcome
        for row in rows.tolist():
            self.retract(row)
        return members

    def failures_of(self, topic: int) -> Rows:
        recent = self._recent
        return np.flatnonzero((recent.topic == topic) & (recent.topic != NO_TOPIC) & ~recent.successes)

    def recentre(self, topic: int, kept: Matrix) -> None:
        """Leave no share of a vector that has gone in a topic's spots. `kept` are its gap's vectors."""
        self._spots.recentre(topic, kept)

    def settle(self, topic: int) -> None:
        """Keep a topic as it is: no part of it is regrouped elsewhere from now on."""
        self._spots.settle(topic)

    def unite(self, topic: int, other: int) -> None:
        """Make two topics one for good, as a person asks. The caller merges their gaps."""
        for old in sorted({topic, other} - {NO_TOPIC}):
            self._spots.pin(old, to=topic)
            for column in (self._recent.topic, self._recent.reported):
                column[column == old] = topic

    def divide(self, topic: int, outcome_ids: tuple[str, ...]) -> int:
        """Make two topics of one for good, as a person asks, and return the new one."""
        recent, proven = self._recent, self._spots.is_proven(topic)
        staying, going = divide(self.space, topic, outcome_ids)
        successes, new = np.flatnonzero((recent.topic == topic) & recent.successes), self._spots.new_key()
        self._spots.drop(topic)
        self._spots.draw(topic, staying, proven=proven)
        self._spots.draw(new, going, proven=proven)
        for row in successes.tolist():
            spot, fit = self._spots.locate(self.space.points[row])
            recent.assign(row, spot, self._spots.topic_of(spot), fit)
        self._report()
        return new

    def drop(self, topic: int) -> None:
        self._spots.drop(topic)
        for column in (self._recent.topic, self._recent.reported):
            column[column == topic] = NO_TOPIC

    def _place(self, row: int, *, insist: bool) -> None:
        recent, outage = self._recent, self.outage
        spot, fit = self._spots.locate(self.space.points[row])
        if outage.active and fit == UNEXPLAINED:
            recent.assign(row, NO_SPOT, outage.topic, BEYOND_REACH)
            if recent.failures[row] or recent.successes[row]:
                outage.weigh(bool(recent.failures[row]), recent.count)
            return
        self._spots.take(row, spot, fit, insist=insist)
        unexplained = recent.failures[row] and recent.fit[row] == UNEXPLAINED
        if unexplained and (rows := outage.find(self.space, self._enough)) is not None:
            self._begin_outage(rows)

    def _begin_outage(self, rows: Rows) -> None:
        """The outage takes what no earlier topic explains, and the topics that it gave rise to."""
        recent, outage = self._recent, self.outage
        outage.topic = outage.topic or self._spots.new_key()
        since = (recent.order >= recent.order[rows[0]]) & (recent.failures | recent.successes)
        for topic in sorted(set(recent.topic[since].tolist()) - {NO_TOPIC, outage.topic}):
            failures = recent.failures & (recent.topic == topic)
            mostly_since = 2 * np.count_nonzero(failures & since) > np.count_nonzero(failures)
            earlier = self._spots.is_settled(topic) or self._spots.is_proven(topic, by=recent.order[rows[0]])
            if mostly_since and not earlier:
                self._spots.drop(topic, heir=outage.topic)
        recent.assign(since & (recent.fit == UNEXPLAINED), NO_SPOT, outage.topic, BEYOND_REACH)

    def _report(self) -> None:
        recent = self._recent
        merges, self._spots.merges = self._spots.merges, []
        for survivor, absorbed in merges:
            recent.reported[recent.reported == absorbed] = survivor
            self._listener.topics_merged(survivor, absorbed)
        moved = np.flatnonzero(recent.topic != recent.reported)
        for row in sorted(moved.tolist(), key=recent.order.__getitem__):
            old, new = int(recent.reported[row]), int(recent.topic[row])
            recent.reported[row] = new
            if member := recent.members[row]:
                self._listener.outcome_moved(member, recent.wide(row), old, new)
