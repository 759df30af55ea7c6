"""Make gaps of the rules that a search found. A gap's id carries over to the rule that takes its failures."""

from collections import Counter

import numpy as np
from msgspec.structs import replace

from openworld.operators.gaps.ledger.ledger import Ledger, keys_of
from openworld.operators.gaps.ledger.placing import Placer
from openworld.operators.gaps.ledger.tracked import Part, TrackedGap
from openworld.operators.gaps.lifecycle import Lifecycle
from openworld.operators.search import evidence
from openworld.operators.search.faults import MOST
from openworld.operators.search.rule import Rule
from openworld.operators.search.search import Found, Standing
from openworld.operators.window import verdicts
from openworld.operators.window.window import NO_PART, Mask, Rows
from openworld.schemas.gap import Kind
from openworld.schemas.signals import VerdictSource
from openworld.schemas.update import Group, Merge


class Adoption:
    """Matches one search's rules with the gaps. Only a search of the `whole` window replaces proven rules."""

    def __init__(self, ledger: Ledger, lifecycle: Lifecycle, source: VerdictSource, *, whole: bool) -> None:
        self._ledger, self._window, self._lifecycle = ledger, ledger.window, lifecycle
        self._source, self._whole = source, whole
        self._parts = {part.key: part for gap in ledger for part in gap.parts}
        self._standing = {part.key: part for gap in ledger for part in gap.parts if self._stands(gap, part)}

    def closed(self) -> Mask:
        """Return the rows that the standing rules explain."""
        return self._ledger.held_by(self._standing.values())

    def standing(self) -> Standing:
        window, rules = self._window, {key: part.rule for key, part in self._standing.items()}
        taken = {rule.terms for rule in rules.values() if not rule.topic and rule.until is None}

        def rows_of(key: int) -> Rows:
            return np.flatnonzero(window.recent & self._ledger.rows_of([key]))

        topics, gaps = {key: rule for key, rule in rules.items() if rule.topic}, self._ledger.by_key
        may_widen = [key for key in topics if not gaps[key].settled and gaps[key].source is self._source]
        return Standing(topics, rows_of, taken, len(rules), may_widen)

    def adopt(self, found: Found) -> None:
        if not (found.rules or found.grown or self._whole):
            return
        ledger, window = self._ledger, self._window
        rules = dict(enumerate([*found.grown.values(), *filter(self._is_separate_fault, found.rules)], 1))
        owners = {n: [self._standing[key]] for n, key in enumerate(found.grown, 1)}
        matched = np.full(len(window), self._whole)
        for rule in () if self._whole else rules.values():
            matched |= rule.matches(window)
        claims = self._claims(rules, np.flatnonzero(matched & window.with_verdict(verdicts.NO_SUCCESS)))
        unclaimed = []
        for key, part in self._parts.items():
            if heir := self._heir(part, rules, claims):
                owners.setdefault(heir, []).append(part)
            elif key not in self._standing:
                unclaimed.append(gap := ledger.by_key[key])
                if self._whole and gap.source is self._source and self._is_refuted(gap, part):
                    part.rule = replace(part.rule, proven=False)

        before = window.part.copy()
        given = (
            self._give(rule, owners.get(n, []), np.flatnonzero(claims == n)) for n, rule in rules.items()
        )
        gaps = [gap for gap in given if gap]
        ledger.place(np.flatnonzero(matched | ledger.rows_of(keys_of(gaps))))
        for gap in ledger:
            if gap in gaps:
                held = np.isin(before[ledger.figures(gap).cited], gap.keys)
                self._lifecycle.review(gap, retitle=2 * held.sum() < len(held) and not gap.settled)
            elif gap in unclaimed:
                self._lifecycle.review_evidence(gap, searched=self._whole and gap.source is self._source)

    def _is_separate_fault(self, rule: Rule) -> bool:
        """A rule inside a gap that a person has dealt with must fail clearly more than that gap does."""
        window = self._window
        for gap in self._ledger:
            may_hold_another = not gap.is_frozen or gap.rule.is_ongoing_outage
            if gap.settled and may_hold_another and (rule.topic or rule.terms != gap.rule.terms):
                rows = rule.matches(window) & rule.covers(window.time)
                rows &= window.with_verdict(window.rated(self._source))
                failed = rows & (window.verdict == verdicts.FAILURE[self._source])
                is_inside = 2 * np.count_nonzero(failed & gap.rule.matches(window)) > failed.sum()
                if is_inside and evidence.excess(failed.sum(), rows.sum(), gap.rule.rate) < evidence.CHANGE:
                    return False
        return True

    def _is_refuted(self, gap: TrackedGap, part: Part) -> bool:
        """The search missed it, though the window has enough of its failures to find it again."""
        enough = self._ledger.figures(gap).counts.failures >= self._ledger.config.response.surface_threshold
        return enough and part.rule.proven and not part.rule.unscored and not gap.settled

    def _stands(self, gap: TrackedGap, part: Part) -> bool:
        """Failures may take over a gap of unscored requests, and given verdicts an inferred one."""
        if not part.rule.proven or part.rule.unscored:
            return False
        if gap.source is not self._source:
            return gap.source is VerdictSource.GIVEN
        return gap.is_frozen or not self._whole

    def _claims(self, rules: dict[int, Rule], rows: Rows) -> Rows:
        """Return the rule that would hold each of these rows, were there no others."""
        window, claims = self._window, np.full(len(self._window), NO_PART)
        placer = Placer({n: (rule, self._source) for n, rule in rules.items()})
        claims[rows] = placer.holders(window, rows, placer.topics.of(window.point[rows]))
        return claims

    def _heir(self, part: Part, rules: dict[int, Rule], claims: Rows) -> int | None:
        """Return the rule that is this part, found again."""
        window, old = self._window, part.rule
        same = (n for n, rule in rules.items() if not (rule.topic or old.topic) and rule.terms == old.terms)
        gap = self._ledger.by_key[part.key]
        if (twin := next(same, None)) or (gap.settled and part.rule.proven and not old.unscored):
            return twin
        cited = (verdicts.NO_SUCCESS if old.unscored else verdicts.ANY_FAILURE).take(window.verdict)
        held = cited & (window.part == part.key)
        if part.key in self._standing:  # a topic may prove to have been the first sign of a wider fault
            wider = (n for n, rule in rules.items() if rule.facts and rule.proven and old.topic)
            heirs = (n for n in wider if np.count_nonzero(claims[held] == n) >= MOST * max(held.sum(), 1))
            return next(heirs, None) if gap.source is self._source else None
        taken = Counter[int](claims[held & window.recent].tolist())
        left = taken.pop(NO_PART, 0)
        for heir, count in sorted(taken.items(), key=lambda item: (-item[1], item[0]))[:1]:
            is_its_core = self._whole and count >= MOST * np.count_nonzero(cited & (claims == heir))
            # A gap with a long past is not handed to a rule of another kind for its last few failures.
            past = part.expired.count(verdicts.ANY_FAILURE) + int((held & ~window.recent).sum())
            left += past * (rules[heir].kind is not old.kind)
            if taken.total() > left or (is_its_core and rules[heir].kind in (old.kind, Kind.BEHAVIOR)):
                return int(heir)
        return self._same_tool(old, rules, claims) if self._whole and old.conditions else None

    def _same_tool(self, old: Rule, rules: dict[int, Rule], claims: Rows) -> int | None:
        """With few runs, a behaviour may have named the right tool and the wrong detail."""
        window, tools = self._window, {each.tool for each in old.conditions if each.tool and not each.negated}
        rows = old.matches(window) & window.with_verdict(verdicts.GIVEN)
        failed = rows & verdicts.ANY_FAILURE[window.verdict]
        for heir, count in Counter[int](claims[failed].tolist()).most_common():
            if heir != NO_PART and tools.intersection(each.tool for each in rules[heir].conditions):
                return heir if 4 * count >= failed.sum() else None
        return None

    def _give(self, rule: Rule, parts: list[Part], failures: Rows) -> TrackedGap | None:
        """Give a rule to the gaps that it is heir to, or to a new one. Return the gap, if any changed."""
        ledger = self._ledger
        if not parts:
            return self._open(rule, failures)
        if not rule.proven and any(part.rule.proven or part.confirmed_at is not None for part in parts):
            return None
        if not rule.proven and any(ledger.by_key[part.key].source is not self._source for part in parts):
            return None
        firm = [p for p in parts if ledger.by_key[p.key].settled or (p.expired.tallies and p.rule.proven)]
        if len(firm) > 1:  # people have told them apart, or their onsets have left the window
            for part in firm:
                part.rule = replace(part.rule, proven=rule.proven or part.rule.proven)
            return ledger.by_key[firm[0].key]

        # The older id survives. One that was confirmed goes first, since people were told of it.
        first, *others = sorted(
            parts, key=lambda p: (len(ledger.by_key[p.key].parts) == 1, p.confirmed_at is None, p.key)
        )
        gap = ledger.by_key[first.key]
        for other in others:
            self._lifecycle.absorb(gap, first, ledger.by_key[other.key])
        is_snoozed = gap.decision and gap.decision.snooze
        if first.rule.until is not None and not (gap.is_open or is_snoozed) and rule.kind is Kind.OUTAGE:
            first.rule = rule
            ledger.place(np.flatnonzero(rule.covers(self._window.time)))
            self._lifecycle.regress(gap, rule.since)
        if rule.topic and first.rule.topic and first.expired.count(verdicts.ANY_FAILURE):
            rule = replace(rule, since=first.rule.since)  # it began before the window, which cannot show when
        first.rule = rule
        if first.key not in self._standing:
            gap.source = self._source
        return gap

    def _open(self, rule: Rule, rows: Rows) -> TrackedGap:
        """A gap that people were told of, and that was absorbed since, comes back with no second alert."""
        ledger, members = self._ledger, self._window.members(rows)
        new = ledger.new_part(rule, min((member.outcome_id for member in members), default=""))
        gap, numbers = ledger.open(new, self._source), {member.number for member in members}
        for part in self._parts.values() if rule.proven else ():
            for old in part.absorbed:
                has_most = 2 * len(numbers.intersection(old.failures)) > len(old.failures)
                if old.confirmed_at is not None and has_most:
                    part.absorbed.remove(old)
                    new.id, new.confirmed_at, gap.split_from = old.id, old.confirmed_at, part.id
                    ledger.journal.changes.merges.append(Merge(Group.GAP, old.id, old.id))
                    return gap
        return gap
