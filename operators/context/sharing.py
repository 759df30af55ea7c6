"""One context's side of sharing: it merges what is imported, and reports what an export needs."""

from msgspec import Struct, field

from openworld.operators.gaps.gaps import Gaps
from openworld.operators.gaps.precedents import precedent_of
from openworld.operators.knowledge.merge import capped, merge
from openworld.operators.novelty.novelty import Novelty
from openworld.operators.state.users import User
from openworld.operators.timeline.journal import Journal
from openworld.schemas.commands import ForgetUser
from openworld.schemas.config import LimitsConfig
from openworld.schemas.knowledge import Entry, HeardReport, Knowledge, OwnPrecedent, Report, Standing
from openworld.schemas.time import Seconds

_STANDING = "standing"


class ExchangeState(Struct):
    reports: dict[str, Report] = field(default_factory=dict)  # of the other origins
    tombstones: dict[int, Seconds] = field(default_factory=dict)
    idle_turns: int = 0  # that changed nothing in this deployment's own report


class Exchange:
    def __init__(
        self,
        state: ExchangeState,
        novelty: Novelty,
        gaps: Gaps,
        limits: LimitsConfig,
        journal: Journal,
    ) -> None:
        self._limits = limits
        self._state = state
        self._novelty = novelty
        self._gaps = gaps
        self._journal = journal
        self._sent: dict[str, Entry] = {}
        self._origins: list[str] = []  # of the reports that were sent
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
            state.idle_turns = turn - own.edition - 1  # restored from a backup: it must outrank its past
        fingerprints.adopt(merged.fingerprints, origin)
        if merged.calibration and merged.calibration != here.calibration:
            self._novelty.calibration.adopt(merged.calibration)
        state.tombstones = merged.tombstones
        if (reports := capped(merged.reports, self._limits)) != state.reports:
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
        buried = merge(
            Knowledge(reports=state.reports, tombstones=state.tombstones),
            Knowledge(tombstones=dict.fromkeys(command.digests, until)),
        )
        state.reports, state.tombstones = buried.reports, buried.tombstones

    def changed(self, *, everything: bool) -> dict[str, Entry]:
        state, sent = self._state, self._sent
        if everything:
            sent.clear()
        present: dict[str, Entry | None] = {
            _STANDING: Standing(state.idle_turns, self._novelty.calibration.shared(), state.tombstones),
            **{f"report-{origin}": None for origin in self._origins},
            **{f"report-{origin}": HeardReport(origin, report) for origin, report in state.reports.items()},
            **{id_: None for id_ in sent if id_.startswith("precedent-")},
            **self._precedents(),
        }
        self._origins = list(state.reports)
        gone = [id_ for id_, now in present.items() if now is None and id_ in sent]
        self._journal.changes.removed += gone
        for id_ in gone:
            del sent[id_]
        sent.update(changed := {id_: now for id_, now in present.items() if now and now != sent.get(id_)})
        return changed | self._novelty.fingerprints.provenances(everything=everything)

    def _precedents(self) -> dict[str, OwnPrecedent]:
        ledger = self._gaps.ledger
        found = (
            precedent_of(ledger.figures(gap), self._novelty.radius) for gap in ledger if gap.last_command
        )
        return {f"precedent-{each.gap_id}": OwnPrecedent(each) for each in found if each}
