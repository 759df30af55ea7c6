"""Verdicts given by command. Each outranks its outcome's own verdict, which is kept for an undo."""

from msgspec import Struct, field

from openworld.operators.facts.member import Member
from openworld.operators.facts.verdict import Signal, Verdict
from openworld.operators.gaps.ledger.expired import Tally
from openworld.operators.gaps.ledger.figures import cited_verdicts
from openworld.operators.gaps.ledger.ledger import Ledger
from openworld.operators.window.verdicts import Judged
from openworld.schemas.commands import ScoreOutcome
from openworld.schemas.errors import OpenworldError
from openworld.schemas.update import Group, Membership, Revised


class Review(Struct, array_like=True, forbid_unknown_fields=True):
    success: bool
    own: Verdict  # as the outcome's record, its scores and its run have it

    @property
    def verdict(self) -> Verdict:
        if self.success:
            return Verdict(False)
        given = () if self.own.inferred else self.own.signals
        return Verdict(True, given or (Signal.TASK_FAILED,))


class Reviews(Struct, forbid_unknown_fields=True):
    by_number: dict[int, Review] = field(default_factory=dict)  # oldest first

    def without(self, member: Member) -> Member:
        """Return an outcome with its own verdict."""
        review = self.by_number.get(member.number)
        return member.judged(review.own) if review else member

    def over(self, member: Member) -> Member:
        """Take an outcome with its own verdict, which may be new. Return it as it counts."""
        if not (review := self.by_number.get(member.number)):
            return member
        review.own = member.verdict
        return member.judged(review.verdict)

    def take(self, command: ScoreOutcome, shown: Verdict, most: int) -> tuple[Verdict, Verdict]:
        """Return the verdict that counted, and the one that counts now."""
        earlier = self.by_number.pop(command.outcome_number, None)
        before, own = (earlier.verdict, earlier.own) if earlier else (shown, shown)
        if command.success is None:
            if not earlier:
                raise OpenworldError("this outcome has no verdict from a review to undo")
            return before, own
        review = self.by_number[command.outcome_number] = Review(command.success, own)
        if len(self.by_number) > most:
            del self.by_number[next(iter(self.by_number))]
        return before, review.verdict


def recount(ledger: Ledger, command: ScoreOutcome, before: Verdict, after: Verdict) -> None:
    """Change the verdict of an outcome that the window has let go. It counts in totals, and in no rate."""
    old, new, totals = Judged.of(before), Judged.of(after), ledger.window.state.totals
    changes, number = ledger.journal.changes, command.outcome_number
    changes.revisions.append(Revised(number, after.failed, after.inferred, command.run_signals))
    if totals[old]:
        totals[old] -= 1
        totals[new] += 1
    if not (gap := ledger.find(command.held_by)):
        return
    changes.memberships.append(Membership(Group.GAP, number, command.held_by, bool(cited_verdicts(gap)[new])))
    moved = Tally(1, command.time, command.time, signals=dict.fromkeys(after.signals, 1))
    any(part.expired.move(old, new, moved) for part in gap.parts)
    ledger.changed()
