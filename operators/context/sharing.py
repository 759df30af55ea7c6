"""One context's side of sharing: it merges what is imported, and reports what an export needs."""

from msgspec import Struct, field

from openworld.operators.gaps.gaps import Gaps
from openworld.operators.gaps.report.precedents import precedent_of
from openworld.operators.knowledge import capped, merge
from openworld.operators.novelty.novelty import Novelty
from openworld.operators.state.users import User
from openworld.schemas.commands import ForgetUser
from openworld.schemas.knowledge import Entry, HeardReport, Knowledge, OwnPrecedent, Report, Standing
from openworld.schemas.time import Seconds


class ExchangeState(Struct, forbid_unknown_fields=True):
    reports: dict[str, Report] = field(default_factory=dict)  # of the other origins
    tombstones: dict[int, Seconds] = field(default_factory=dict)
    idle_turns: int = 0  # that changed nothing in this deployment's own report


class Exchange:
    def __init__(self, state: ExchangeState, novelty: Novelty, gaps: Gaps) -> None:
        self._state, self._novelty, self._gaps = state, novelty, gaps
        self._sent: dict[str, Entry] = {}
        gaps.reporter.precedents.load(state.reports)

    def take(self, imported: Knowledge, origin: str, turn: int) -> None:
        """Merge knowledge into the context. `origin` is this deployment's."""
        state, fingerprints = self._state, self._novelty.fingerprints
        here = Knowledge(
            fingerprints=fingerprints.shared(origin),
            reports=state.reports,
            tombstones=state.tombstones,
            calibration=self._novelty.calibration.shared(),
        )
        merged = merge(here, imported)
        if (own := merged.reports.pop(origin, None)) and own.edition > turn - state.idle_turns:
            state.idle_turns = turn - own.edition - 1  # after a restore, the next edition must be higher
        fingerprints.adopt(merged.fingerprints, origin)
        if merged.calibration and merged.calibration != here.calibration:
            self._novelty.calibration.adopt(merged.calibration)
        state.tombstones = merged.tombstones
        if (reports := capped(merged.reports, self._gaps.ledger.config.limits)) != state.reports:
            state.reports = reports
            self._gaps.reporter.precedents.load(state.reports)
            for gap in self._gaps.ledger:
                self._gaps.lifecycle.follow(gap)
                self._gaps.lifecycle.refresh(gap)
            self._gaps.ledger.changed()

    def forget(self, command: ForgetUser) -> None:
        """Call this first, since the tombstone must cover the fingerprints that are about to go."""
        state = self._state
        until = max(command.until, self._novelty.fingerprints.latest_of(User(command.digests)))
        merged = merge(
            Knowledge(reports=state.reports, tombstones=state.tombstones),
            Knowledge(tombstones=dict.fromkeys(command.digests, until)),
        )
        state.reports, state.tombstones = merged.reports, merged.tombstones

    def changed(self, *, everything: bool) -> dict[str, Entry]:
        state, ledger, novelty = self._state, self._gaps.ledger, self._novelty
        precedents = (precedent_of(ledger.figures(gap), novelty.radius) for gap in ledger if gap.last_command)
        present: dict[str, Entry] = {
            "standing": Standing(state.idle_turns, novelty.calibration.shared(), state.tombstones),
            **{f"report-{origin}": HeardReport(origin, report) for origin, report in state.reports.items()},
            **{f"precedent-{each.gap_id}": OwnPrecedent(each) for each in precedents if each},
        }
        sent, self._sent = {} if everything else self._sent, present
        ledger.journal.changes.removed.extend(id_ for id_ in sent if id_ not in present)
        changed = {id_: entry for id_, entry in present.items() if entry != sent.get(id_)}
        return changed | novelty.fingerprints.provenances(everything=everything)
