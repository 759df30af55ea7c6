"""Turn a gap's figures into what people read: its title, description, causes and solutions."""

import numpy as np
from msgspec.structs import replace

from openworld.operators.facts.verdict import Signal
from openworld.operators.gaps.ledger import applying
from openworld.operators.gaps.ledger.decision import Decision
from openworld.operators.gaps.ledger.figures import Figures
from openworld.operators.gaps.ledger.ledger import Ledger, keys_of
from openworld.operators.gaps.report import cases, changes, wording
from openworld.operators.gaps.report.causes import Causes
from openworld.operators.gaps.report.like_runs import LikeRuns
from openworld.operators.gaps.report.precedents import Precedents
from openworld.operators.solutions import hints
from openworld.operators.solutions.ranking import suggest, with_applied
from openworld.operators.text.examples import pick_examples
from openworld.operators.text.shares import percent, rounded
from openworld.operators.text.titles import make_title, still_fits
from openworld.schemas.gap import Gap, Kind, Status
from openworld.schemas.signals import VerdictSource
from openworld.schemas.solution import Solution
from openworld.schemas.time import utc

OUTAGE_TITLE = "failures across all topics"
OTHER_TRAFFIC = 256  # requests sampled, to tell a gap's words from everyone's


class Reporter:
    def __init__(self, ledger: Ledger, context: dict[str, str]) -> None:
        self._ledger, self._window, self._context = ledger, ledger.window, context
        self.precedents = Precedents()

    def update(self, figures: Figures, *, confirming: bool = False, retitle: bool = False) -> None:
        """Note what must outlast a gap's outcomes. Call it at points that the data fixes, never per batch."""
        gap, window = figures.gap, self._window
        if not figures.latest:
            return
        if figures.life.count == np.count_nonzero(window.recent[figures.cited]) and gap.resolved_at is None:
            began = changes.began(figures)
            is_later_burst = began and gap.began and gap.confirmed_at and began > gap.confirmed_at
            gap.began = gap.began if is_later_burst else began
            gap.was_handled = bool(changes.before_onset(figures)) or self._was_known(figures)
        if gap.status is not Status.RESOLVED or confirming:
            for part in gap.parts:
                own = figures.of([part])
                measured = changes.failing_rate(own, own.trials)
                part.failing_rate = measured or part.failing_rate or part.rule.rate

        # People know a gap by its title, so that changes only if it would be untrue.
        is_known = gap.detected_title and not retitle
        if not gap.rule.region:
            gap.detected_title = ""  # it may have been a topic, whose title quotes a user
        elif not (is_known and (gap.settled or still_fits(gap.detected_title, _typical_half(figures)))):
            gap.detected_title = self._new_title(figures)
            self.note_quotes(figures)

    def note_quotes(self, figures: Figures) -> None:
        """So that forgetting a user whom a title or a solution may quote reaches this gap."""
        patterns = hints.nearest(self._ledger.state.hints.values(), figures.vectors)
        for user_id in (*(m.user_id for m in figures.latest), *(each.instance.user_id for each in patterns)):
            figures.gap.quoted.count(user_id, 0)

    def title(self, figures: Figures, causes: Causes | None = None) -> str:
        return figures.gap.marks.name_elsewhere or figures.gap.name or self._detected_title(figures, causes)

    def suggestions(self, figures: Figures) -> tuple[Solution, ...]:
        causes = Causes(figures)
        return self._suggest(figures, causes, self._without_solutions(figures, causes))

    def view(self, figures: Figures, causes: Causes | None = None) -> Gap:
        """`updates.py` must know of whatever this takes from outside the gap."""
        gap, causes = figures.gap, causes or Causes(figures)
        view = self._without_solutions(figures, causes)
        tried = [applying.measured(figures, each) for each in gap.applications]
        applied, withdrawn = [s for s in tried if s.applied_at], [s for s in tried if not s.applied_at]
        suggested, most = self._suggest(figures, causes, view), self._ledger.config.solutions.max_solutions
        return replace(view, solutions=with_applied(suggested, applied, most, withdrawn))

    def outside_gaps(self, source: VerdictSource) -> str | None:
        """Return the failure rate of the runs that no confirmed gap holds."""
        confirmed = keys_of(gap for gap in self._ledger if gap.confirmed_at is not None)
        counts = self._ledger.census.outside(confirmed, source)
        return percent(counts.rate) if counts.total else None

    def _suggest(self, figures: Figures, causes: Causes, view: Gap) -> tuple[Solution, ...]:
        if figures.gap.confirmed_at is None or not figures.latest:
            return ()
        ledger = self._ledger
        others = (ledger.figures(other) for other in ledger if other.applied and other is not figures.gap)
        remedies = [
            each for other in others for each in cases.remedies(figures, causes, other, self.title(other))
        ]
        remedies += self.precedents.remedies(figures, causes, cases.SIMILAR_GAP)
        patterns = hints.nearest(ledger.state.hints.values(), figures.vectors)
        return suggest(cases.case(figures, causes, view, remedies, patterns), ledger.config.solutions)

    def _new_title(self, figures: Figures) -> str:
        """Name what sets its requests apart from the rest or, if that title is taken, from that gap's."""
        ledger, window = self._ledger, self._window
        ranked = sorted(zip(figures.typicality, figures.latest, strict=True), key=lambda pair: -pair[0])
        texts = [member.text for _, member in ranked]
        others = window.members(window.sample(np.flatnonzero(~figures.matching), OTHER_TRAFFIC))
        title = make_title(texts, [member.text for member in others])
        twins = (gap for gap in ledger if gap.detected_title == title and gap is not figures.gap)
        theirs = [member.text for twin in twins for member in ledger.figures(twin).latest]
        return make_title(texts, theirs) if theirs else title

    def _detected_title(self, figures: Figures, causes: Causes | None) -> str:
        """An error that is confined to a tool, and is on most of the failures, names the gap with it."""
        rule = figures.rule
        if rule.kind in (Kind.TOOL, Kind.ERROR):
            fault = cases.fault(figures, causes or Causes(figures))
            if fault.tool and fault.error and 2 * fault.failures >= len(figures.failures):
                return f"{fault.tool}: {fault.error}"
        if rule.conditions and (doing := rule.subject):
            return f"{figures.gap.detected_title}: {doing}" if rule.within else doing[0].upper() + doing[1:]
        return figures.gap.detected_title if rule.topic else rule.subject or OUTAGE_TITLE

    def _was_known(self, figures: Figures) -> bool:
        """Its topic was handled well before the window, and did not fail in the window's first half."""
        middle = (self._window.state.start + self._ledger.journal.now) / 2
        is_new = bool(figures.rule.topic) and figures.gap.began is not None and figures.life.first > middle
        return is_new and 2 * sum(member.familiar for member in figures.latest) > len(figures.latest)

    def _without_solutions(self, figures: Figures, causes: Causes) -> Gap:
        gap, life, counts, now = figures.gap, figures.life, figures.counts, self._ledger.journal.now
        assert gap.status is not None
        detected, decision = self._detected_title(figures, causes), gap.decision or Decision()
        title = gap.marks.name_elsewhere or gap.name or detected
        (low, high), texts = counts.interval, [member.text for member in figures.latest]
        seen = (life.first, life.last) if life.count else (gap.confirmed_at or gap.began or now,) * 2
        return Gap(
            id=gap.id,
            kind=gap.rule.kind,
            subject=gap.rule.subject,
            behavior=causes.like_runs.behavior if causes.like_runs else None,
            merged_behaviors=tuple(
                LikeRuns(figures.of([part])).behavior
                for part in gap.parts
                if part.rule.conditions and part.rule is not gap.rule
            ),
            verdict_source=gap.source,
            context_hash=self._ledger.journal.context_hash,
            context=self._context,
            title=title,
            description=wording.describe(figures, title, causes, self.outside_gaps(gap.source)),
            category=figures.category,
            severity=figures.severity,
            status=gap.status,
            regressed=gap.regressed,
            failure_count=figures.failure_count,
            other_failure_count=figures.other_failure_count,
            outcome_count=figures.outcome_count,
            session_count=figures.session_count,
            request_count=figures.requests[0],
            always_failing_count=figures.requests[1],
            failure_rate=rounded(counts.rate),
            failure_rate_interval=(rounded(low), rounded(high)),
            baseline_rate=figures.baseline.rate,
            baseline_source=figures.baseline.source,
            expected_rate=rounded(figures.expected_rate),
            avoidable_failures=figures.avoidable,
            negative_attribution_sum=round(life.harm, 4),
            low_confidence_count=life.signals.get(Signal.LOW_CONFIDENCE, 0),
            examples=pick_examples(texts, figures.typicality) if texts else (),
            causes=causes.found,
            onset=None if figures.onset is None else utc(figures.onset),
            first_seen=utc(seen[0]),
            last_seen=utc(seen[1]),
            confirmed_at=None if gap.confirmed_at is None else utc(gap.confirmed_at),
            solutions=(),
            snooze=decision.snooze,
            escalated=gap.escalated,
            resolved_in=decision.release,
            out_of_scope_elsewhere=decision.out_of_scope,
            reopened=gap.reopened,
            detected_title=None if title == detected else detected,
            split_from=gap.split_from,
            split_command=gap.split_command,
            last_command=gap.last_command,
        )


def _typical_half(figures: Figures) -> list[str]:
    """Return the requests of the failures that are nearest to the middle of a gap."""
    rows = figures.window.sample(figures.cited, OTHER_TRAFFIC)
    alike = figures.window.vectors(rows) @ figures.centroid
    return [member.text for member in figures.window.members(rows[alike >= np.median(alike)])]
