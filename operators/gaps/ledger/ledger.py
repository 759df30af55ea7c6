"""A context's gaps beside its window: which gap holds each row, and what happens to the rows that leave."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np
from msgspec import Struct, field

from openworld.operators.behaviors.measures import Measures
from openworld.operators.gaps.ledger import applying
from openworld.operators.gaps.ledger.counts import Census, Thinned
from openworld.operators.gaps.ledger.figures import Figures, cited_verdicts
from openworld.operators.gaps.ledger.placing import Placer
from openworld.operators.gaps.ledger.tracked import Absorbed, Part, TrackedGap
from openworld.operators.journal import Journal
from openworld.operators.search.rule import Rule
from openworld.operators.solutions.hints import Hints
from openworld.operators.window import bounds
from openworld.operators.window.verdicts import Judged
from openworld.operators.window.window import NO_PART, Mask, Rows, Window
from openworld.schemas.config import Config
from openworld.schemas.gap import Status
from openworld.schemas.signals import VerdictSource
from openworld.schemas.time import Seconds
from openworld.schemas.update import Group, Membership, Merge


class GapsState(Struct, forbid_unknown_fields=True):
    gaps: list[TrackedGap] = field(default_factory=list)
    opened: int = 0
    thinned: Thinned = field(default_factory=Thinned)
    hints: Hints = field(default_factory=dict)
    block: int = 0  # outcomes and scores since the whole window was last searched
    block_start: Seconds = 0.0
    sampling: bool = False  # untimed outcomes have come, and their file has not ended yet


class Ledger:
    def __init__(self, state: GapsState, window: Window, config: Config, journal: Journal) -> None:
        self.state, self.window, self.config, self.journal = state, window, config, journal
        self.touched: set[int] | None = None  # parts that have changed since the last update. None is all

    def __iter__(self) -> Iterator[TrackedGap]:
        return iter(list(self.state.gaps))

    @cached_property
    def by_key(self) -> dict[int, TrackedGap]:
        return {key: gap for gap in self.state.gaps for key in gap.keys}

    @cached_property
    def placer(self) -> Placer:
        rules = {part.key: (part.rule, gap.source) for gap in self for part in gap.parts}
        return Placer(rules, [key for gap in self if gap.status is Status.RESOLVED for key in gap.keys])

    @cached_property
    def census(self) -> Census:
        return Census(self.window, self.state.thinned, self.state.opened)

    def changed(self) -> None:
        """Call after anything but the arrival of an outcome."""
        self.touched = None
        for name in ("by_key", "placer", "census"):
            vars(self).pop(name, None)

    def figures(self, gap: TrackedGap) -> Figures:
        return Figures(gap, self.census, self.config)

    def find(self, gap_id: str | None) -> TrackedGap | None:
        """Find a gap by its id, or by that of one which it absorbed."""
        return next((gap for gap in self for part in gap.parts if gap_id in part.ids), None)

    def holder(self, row: int) -> TrackedGap | None:
        return self.by_key.get(self.window.part.item(row))

    def rows_of(self, keys: list[int]) -> Mask:
        """Return the rows that these parts hold, or whose requests lie in their topics."""
        wanted = np.zeros(self.state.opened + 1, bool)
        wanted[keys] = True
        return np.asarray(wanted.take(self.window.part) | wanted.take(self.window.topic))

    def place_new(self, row: int, measures: Measures) -> None:
        matching = self.placer.place_new(self.window, row, measures)
        if "census" in vars(self):
            self.census.add(row)
        if self.touched is not None:
            self.touched.update(matching)

    def place(self, rows: Rows) -> None:
        """Place some rows again, after a change of rules. Those of a frozen gap stay in it."""
        self.changed()
        window, placer = self.window, self.placer
        window.topic[rows] = placer.topics.of(window.point[rows])
        frozen = self.held_by(part for gap in self if gap.is_frozen for part in gap.parts if part.rule.proven)
        rows = rows[window.recent[rows] & ~frozen[rows]]
        window.part[rows] = placer.holders(window, rows, window.topic[rows])

    def held_by(self, parts: Iterable[Part]) -> Mask:
        """Return the rows of these parts, less those that a frozen gap leaves open to new faults."""
        until = np.full(self.state.opened + 1, np.nan)
        for part in parts:
            until[part.key] = self.by_key[part.key].holds_until(part)
        return np.asarray(self.window.time <= until.take(self.window.part))

    def new_part(self, rule: Rule, founder: str) -> Part:
        self.state.opened += 1
        return Part(self.state.opened, self.journal.derive_id("gap", self.state.opened, founder), rule)

    def open(self, part: Part, source: VerdictSource) -> TrackedGap:
        self.state.gaps.append(gap := TrackedGap([part], source))
        self.changed()
        return gap

    def absorb(self, part: Part, other: TrackedGap) -> None:
        """Detection has found that another gap is this part. The status is the lifecycle's to settle."""
        for each in other.parts:
            part.expired.absorb(each.expired)
            latest = [member.number for member in self.figures(other).latest]
            absorbed = Absorbed(each.id, each.confirmed_at, latest)
            part.absorbed = [*part.absorbed, *each.absorbed, absorbed][-self.config.limits.members :]
            self._hand_over(each.key, part.key)
        for application in other.applications:
            application.parts = [part.key]
        self.unlist(other, into=part.id)

    def drop(self, gap: TrackedGap) -> None:
        """Other gaps may take its outcomes."""
        rows = np.flatnonzero(self.rows_of(gap.keys))
        for key in gap.keys:
            self._hand_over(key, NO_PART)
        self.unlist(gap)
        self.place(rows)

    def drop_part(self, gap: TrackedGap, part: Part) -> None:
        """A merged gap keeps its id, and any other goes."""
        if len(gap.parts) == 1:
            self.drop(gap)
            return
        gap_id, confirmed_at = gap.id, gap.confirmed_at
        gap.parts = [each for each in gap.parts if each is not part]
        heir = gap.parts[0]
        heir.absorbed += [Absorbed(id_) for id_ in (heir.id, part.id) if id_ != gap_id]
        heir.id, heir.confirmed_at = gap_id, confirmed_at
        rows = np.flatnonzero(self.window.part == part.key)
        self._hand_over(part.key, NO_PART)
        self.place(rows)

    def unlist(self, gap: TrackedGap, into: str | None = None) -> None:
        self.state.gaps.remove(gap)
        self.changed()
        if gap.status is not None:
            self.journal.changes.removed.append(gap.id)
            if into:
                self.journal.changes.merges.append(Merge(Group.GAP, gap.id, into))

    def advance(self) -> None:
        """Move the window's start with the clock."""
        window = self.window
        start = bounds.start_at(self.journal.now, window, self.config.gaps)
        if start > window.state.start and self.journal.clock.seconded:  # a first timestamp may be a wild one
            self._leave_effects(window.leaving(start))
            window.advance(start)
            self.state.thinned.expire(start)
            self.changed()

    def sweep(self) -> None:
        """Let go of the rows that have left the window, or that a busy context has no room for."""
        window, limits, step = self.window, self.config.limits, bounds.step_of(self.config.gaps)
        gone = bounds.thin(window, limits) | ~(window.recent | bounds.awaiting_scores(window, limits))
        if not gone.any():
            return
        for gap in self:
            gone[self.figures(gap).cited[-limits.members :]] = False
        self._leave_effects(gone & window.recent)
        thinned = np.flatnonzero(gone & window.recent)
        starts = np.array([member.time // step * step for member in window.members(thinned)])
        cells = window.part[thinned], np.maximum(starts, window.state.start), window.verdict[thinned]
        for (key, start, verdict), count in sorted(
            Counter(zip(*(each.tolist() for each in cells), strict=True)).items()
        ):
            self.state.thinned.add(key, start, verdict, count)
        for gap in self:
            for part in gap.parts:
                leaving = window.members(np.flatnonzero(gone & (window.part == part.key)))
                part.expired.add(leaving, cited_verdicts(gap))
        self.remove(gone)

    def remove(self, gone: Mask) -> None:
        self.report()
        self.window.remove(gone)
        self.changed()

    def report(self) -> None:
        """Tell the store of each outcome that has changed its gap, or begun or ceased to be cited by it."""
        window, ids = self.window, {part.key: part.id for gap in self for part in gap.parts}
        cited = np.zeros((self.state.opened + 1, len(Judged)), np.intp)
        for gap in self:
            cited[gap.keys] = cited_verdicts(gap)
        now = 2 * window.part + cited.take(window.part * len(Judged) + window.verdict)
        rows = np.flatnonzero(now != window.reported)
        window.reported[rows] = now[rows]
        self.journal.changes.memberships.extend(
            Membership(Group.GAP, member.number, ids.get(code // 2), cited=bool(code % 2))
            for member, code in zip(window.members(rows), now[rows].tolist(), strict=True)
        )

    def _leave_effects(self, leaving: Mask) -> None:
        for gap in self if leaving.any() else ():
            for each in gap.applications:
                each.solution = applying.measured(self.figures(gap), each, leaving)

    def _hand_over(self, key: int, to: int) -> None:
        for column in (self.window.part, self.window.topic):
            column[column == key] = to
        self.state.thinned.move(key, to)


def keys_of(gaps: Iterable[TrackedGap]) -> list[int]:
    return [key for gap in gaps for key in gap.keys]
