"""A context's gaps: route each outcome to one, and keep the collection bounded."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import Struct, field
from msgspec.structs import replace

from openworld.operators.common.journal import Journal
from openworld.operators.common.member import Member
from openworld.operators.common.rates import wilson
from openworld.operators.common.salience import least_salient, salience
from openworld.operators.common.users import User
from openworld.operators.common.verdict import Signal
from openworld.operators.gaps.groups import Groups, GroupsState
from openworld.operators.gaps.index import GapIndex
from openworld.operators.gaps.lifecycle import Lifecycle
from openworld.operators.gaps.precedents import Precedents
from openworld.operators.gaps.reporter import Reporter
from openworld.operators.gaps.solver import Solver
from openworld.operators.gaps.tracked import TrackedGap
from openworld.operators.gaps.traffic import Traffic
from openworld.operators.gaps.views import Views
from openworld.operators.gaps.window import Window
from openworld.operators.history.outcomes import NO_GROUP
from openworld.operators.solutions.hints import Hints, nearest
from openworld.schemas.config import Config
from openworld.schemas.gap import Kind, Status
from openworld.schemas.pattern import Hint
from openworld.schemas.signals import VerdictSource
from openworld.schemas.update import Group, Membership, Merge
from openworld.schemas.vector import Vector

FAILING = 0.5  # a topic that fails this often does not become known through its successes


class GapsState(Struct):
    gaps: dict[int, TrackedGap] = field(default_factory=dict)
    groups: GroupsState = field(default_factory=GroupsState)
    window: Window = field(default_factory=Window)
    opened: int = 0
    hints: Hints = field(default_factory=dict)


class Gaps:
    """Those of one source of verdicts. `counterpart` has the other's, so that one fault makes one alert."""

    counterpart: "Gaps"

    def __init__(
        self,
        state: GapsState,
        context: dict[str, str],
        config: Config,
        journal: Journal,
        source: VerdictSource,
    ) -> None:
        self._state = state
        self._config = config
        self._journal = journal
        self.index = GapIndex(state.gaps)
        self._groups = Groups(state.groups, config, self)
        self.traffic = Traffic(state.window, self._groups, context, config.gaps, journal, source)
        self.precedents = Precedents()
        self._reporter = Reporter(self.traffic, config)
        self._solver = Solver(self._reporter, self.precedents, state.hints, config)
        self.lifecycle = Lifecycle(
            self.index, self.traffic, self._reporter, self._solver, self.precedents, config, journal
        )
        self._by_group = {gap.group: gap for gap in state.gaps.values() if gap.group != NO_GROUP}
        self._touched: dict[int, TrackedGap] = {}
        self.views = Views(self.index, self._reporter, self.traffic, config.gaps.max_baseline)

    def observe(self, member: Member, vector: Vector) -> TrackedGap | None:
        """Count an outcome that is inside the window. Return the listed gap on its topic, if any."""
        if (member := _as_counted(member)).failed is None:
            return self.listed_around(member, vector)

        span = self.traffic.span
        self.traffic.count(member)
        # Harm is summed from the first failure on, so it needs a topic to be summed in.
        insist = Signal.NEGATIVE_OUTCOME in member.signals
        group = self._groups.observe(member, vector, span.start, insist=insist)
        gap = self._by_group.get(group)
        for each in {each.key: each for each in (gap, *self.lifecycle.exposed_by(member)) if each}.values():
            self.lifecycle.weigh(each, member)
            self._touched[each.key] = each
        self._review_touched()
        gap = self._by_group.get(group)
        if member.failed:  # only a failure adds a gap that may be evicted
            self._evict()
        return gap if gap and gap.status and gap.key in self._state.gaps else None

    def observe_late(self, member: Member, vector: Vector) -> TrackedGap | None:
        """An outcome from before the window counts in the life of a gap on its topic, and in no rate."""
        gap = self.listed_around(member, vector)
        if gap and (member := _as_counted(member)).failed is not None:
            gap.evidence.add(member, vector, self._config.limits.members)
            self.index.touch(gap)
            self.note_membership(member, gap.id)
        return gap

    def retract_late(self, gap_id: str | None, member: Member) -> None:
        if gap := self.find(gap_id):
            gap.evidence.remove(_as_counted(member))
            self.index.touch(gap)
            self.note_membership(_as_counted(member), None)

    def settle(self) -> None:
        """End an outcome or a command: nothing may be left pending when a snapshot is taken."""
        self._review_touched()
        self.lifecycle.wake_snoozed()

    def hear(self, hints: Sequence[Hint]) -> None:
        """Take news of patterns, and advise anew the confirmed gaps that are near them."""
        known = self._state.hints
        affected = [known.pop(hint.pattern_id) for hint in hints if hint.pattern_id in known]
        known.update(news := {hint.pattern_id: hint.learned for hint in hints if hint.learned})
        for gap in self._state.gaps.values():
            if gap.solutions and nearest([*affected, *news.values()], gap.evidence.vectors.matrix):
                self.lifecycle.advise(gap)

    def __iter__(self) -> Iterator[TrackedGap]:
        return iter(self._state.gaps.values())

    def of_group(self, group: int) -> TrackedGap | None:
        return self._by_group.get(group)

    def note_all_buckets(self) -> None:
        for gap in (None, *self._state.gaps.values()):
            self.traffic.note_buckets(gap)

    def recall(self, outcome_id: str) -> Member | None:
        member = self._groups.recall(outcome_id)
        return replace(member, failed=None) if member and member.inferred and not member.failed else member

    def retract(self, member: Member) -> Vector:
        """Take back a scored outcome that `recall` gave, and return its vector."""
        self.traffic.count(member, times=-1)
        vector = self._groups.retract(member.outcome_id)
        self._review_touched()
        return vector

    def set_background(self, background: Vector) -> None:
        self._groups.history.likeness.background = background

    def forget(self, user: User) -> tuple[str, ...]:
        """Return the ids of the gaps that the user had a part in. One with no other member goes."""
        gaps, history = self._state.gaps, self._groups.history
        affected = [gap for gap in gaps.values() if gap.evidence.users.may_include(user)]
        for member in self._groups.forget(user):
            self.traffic.count(member, times=-1)
        for gap in affected:
            rows = self._groups.failures_of(gap.group)
            gap.forget(user, history.members(rows), history.vectors(rows), self._config.limits.members)
            if not gap.evidence.members:
                self._drop(gap)
            elif gap.group != NO_GROUP:
                self._groups.recentre(gap.group, gap.evidence.vectors.matrix)
                self._groups.drop_unmet_traits(gap.group, gap.evidence.members)
        if affected:
            self._solver.reword([gap for gap in affected if gap.key in gaps], gaps.values())
            self.index.refile(*self)
        self.settle()
        return tuple(gap.id for gap in affected)

    def reconsider(self) -> None:
        """Hold each listed gap against the precedents, which have changed."""
        for gap in self._state.gaps.values():
            if gap.status is not None:
                self.lifecycle.follow(gap)
                self.lifecycle.refresh(gap)
        self.settle()

    def is_failing(self, gap: TrackedGap | None) -> bool:
        if gap is None or gap.status is Status.RESOLVED:
            return False
        return gap.status is Status.CONFIRMED or self.traffic.counts(gap).rate >= FAILING

    def find(self, gap_id: str | None) -> TrackedGap | None:
        return None if gap_id is None else self.index.listed.get(gap_id)

    def outcome_moved(self, member: Member, vector: Vector, old: int, new: int, weight: int) -> None:
        gap_id = None
        if gap := self._by_group.get(old):
            self._touched[gap.key] = gap
            gap.evidence.remove(member, weight)
            gap.story.due -= 2 if member.failed else 0  # so that a gap which loses a part is retold
            self.traffic.count(member, gap, -weight)
        if new != NO_GROUP:
            gap = self._by_group.get(new) or self.open(member, new)
            gap.evidence.add(member, vector, self._config.limits.members, weight)
            self.traffic.count(member, gap, weight)
            self._touched[gap.key], gap_id = gap, gap.id
        if old != new:
            self.note_membership(member, gap_id)

    def groups_merged(self, survivor: int, absorbed: int) -> None:
        if (gap := self._by_group.pop(absorbed, None)) is None:
            return
        if survivor in self._by_group:
            self.merge(self._by_group[survivor], gap, survivor)
        else:
            gap.group, self._by_group[survivor] = survivor, gap
            self.index.touch(gap)

    def note_membership(self, member: Member, gap_id: str | None) -> None:
        if member.failed is not False:
            self._journal.changes.memberships.append(Membership(Group.GAP, member.number, gap_id))

    def open(self, founder: Member, group: int) -> TrackedGap:
        key = self._state.opened = self._state.opened + 1
        gap_id = self._journal.derive_id(
            "inferred gap" if founder.inferred else "gap", key, founder.outcome_id
        )
        gap = self._state.gaps[key] = TrackedGap(key, gap_id, group)
        self.index.refile(gap)
        if group != NO_GROUP:
            self._by_group[group] = gap
        return gap

    def merge(self, one: TrackedGap, other: TrackedGap, group: int, *, by_person: bool = False) -> TrackedGap:
        """The older id survives. One that was confirmed goes first, since people were told of it."""
        older, newer = sorted(
            (one, other), key=lambda gap: (gap.confirmed_at is None, gap.status is None, gap.key)
        )
        self._unlist(newer)
        for gap in (one, other):
            self._by_group.pop(gap.group, None)
        older.group = group
        if group != NO_GROUP:
            self._by_group[group] = older
        self._journal.changes.merges.append(Merge(Group.GAP, newer.id, older.id))
        self.lifecycle.merge(older, newer, by_person=by_person)
        self.traffic.note_buckets(older)
        self._touched[older.key] = older
        return older

    def listed_around(self, member: Member, vector: Vector) -> TrackedGap | None:
        gap = self._by_group.get(self._groups.group_of(member, vector))
        return gap if gap and gap.status else None

    def _review_touched(self) -> None:
        while self._touched:
            gap = self._touched.pop(next(iter(self._touched)))
            self.index.touch(gap)
            if self._has_lapsed(gap):
                self._drop(gap)
            elif self._is_overruled(gap):
                self.lifecycle.resolve(gap, None)
            else:
                self.lifecycle.review(self._once(gap))

    def _is_overruled(self, gap: TrackedGap) -> bool:
        """Verdicts were given for all the failures that it had inferred."""
        inferred = self.traffic.source is VerdictSource.INFERRED
        return inferred and gap.status is Status.CONFIRMED and not gap.evidence.failures

    def _once(self, gap: TrackedGap) -> TrackedGap:
        """Keep a fault that both sources prove to one alert. Return the gap that has this group now."""
        other = self.counterpart
        if gap.status not in (None, Status.MONITORING) or other.find(gap.reported_as):
            return gap
        twin = other._covering(gap) if other._by_group and self._groups.is_proven(gap.group) else None
        if self.traffic.source is VerdictSource.INFERRED:
            gap.reported_as = twin.id if twin else None
        elif twin:
            return self._take_over(twin, gap)
        return gap

    def _covering(self, gap: TrackedGap) -> TrackedGap | None:
        """Return the gap here that people know of, and in which most of another source's gap would fall."""
        members, vectors = gap.evidence.members, gap.evidence.vectors
        groups = Counter(self._groups.group_of(member, vectors[member.number]) for member in members)
        for group, count in groups.most_common(1):
            twin = self._by_group.get(group)
            if twin and 2 * count > len(members) and twin.status in (Status.CONFIRMED, Status.DISMISSED):
                return twin if (twin.story.kind is Kind.OUTAGE) == (gap.story.kind is Kind.OUTAGE) else None
        return None

    def _take_over(self, known: TrackedGap, gap: TrackedGap) -> TrackedGap:
        """Given verdicts prove an inferred gap's fault. It keeps its id and status, and rests on them now."""
        for gaps, each in ((self.counterpart, known), (self, gap)):
            gaps._touched.pop(each.key, None)
            gaps.traffic.clear_buckets(each)
        for name in ("key", "group", "evidence", "window", "story", "unscored", "recovery"):
            theirs = getattr(known, name)
            setattr(known, name, getattr(gap, name))
            setattr(gap, name, theirs)
        gap.reported_as, known.reported_as, known.story.due = known.id, None, 0
        if known.story.kind is gap.story.kind is Kind.TOPIC:
            known.story.title = gap.story.title
        for gaps, each in ((self, known), (self.counterpart, gap)):
            gaps._state.gaps[each.key] = gaps._by_group[each.group] = each
            gaps.index.refile(known, gap)
            gaps.traffic.note_buckets(each)
            for member in gaps._groups.history.members(gaps._groups.failures_of(each.group)):
                gaps.note_membership(member, each.id)
        return known

    def _has_lapsed(self, gap: TrackedGap) -> bool:
        """Its failures have all gone to other gaps, or it was only watched and no longer stands out."""
        if gap.is_kept or gap.size == 0:
            return not gap.is_kept
        if gap.confirmed_at is not None or gap.unscored or gap.evidence.negative_attribution:
            return False
        stands_out = wilson(*self.traffic.counts(gap))[0] > self.traffic.baseline(gap)
        return not stands_out and not self._groups.is_proven(gap.group)

    def _evict(self) -> None:
        # Kept gaps are not held against the cap: they must never leave a new gap without room.
        gaps, cap, now = self.index.evictable, self._config.limits.gaps, self._journal.now
        if len(gaps) > cap:
            saliences = {gap.key: salience(gap.size, min(gap.evidence.last_seen or 0.0, now)) for gap in gaps}
            for key in least_salient(saliences, len(saliences), cap):
                self._drop(self._state.gaps[key])

    def _drop(self, gap: TrackedGap) -> None:
        if gap.group != NO_GROUP:
            del self._by_group[gap.group]
        self._unlist(gap)
        self._groups.drop(gap.group)

    def _unlist(self, gap: TrackedGap) -> None:
        del self._state.gaps[gap.key]
        self.index.refile(gap)
        self._touched.pop(gap.key, None)
        if gap.status is not None:
            self._journal.changes.removed.append(gap.id)


def _as_counted(member: Member) -> Member:
    """A run that shows no signal is the other side of an inferred rate."""
    return replace(member, failed=False) if member.inferred and member.failed is None else member
