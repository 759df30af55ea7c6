"""Tells which changes of status a person made. An event does not say, but its update has their receipts."""

from collections import Counter
from collections.abc import Sequence

from sqlalchemy import Connection, select

from openworld.flows.store.tables import commands
from openworld.schemas.commands import ReopenGap, SplitGap
from openworld.schemas.events import GapStatusChanged
from openworld.schemas.gap import Status
from openworld.schemas.update import Update


def made_by_people(connection: Connection, update: Update, events: Sequence[GapStatusChanged]) -> set[str]:
    """Return the ids of the events that reopen a gap, or list the part of a split."""
    numbers = [receipt.number for receipt in update.receipts if receipt.error is None]
    if not (numbers and events):
        return set()
    obeyed = connection.scalars(select(commands.c.body).where(commands.c.number.in_(numbers))).all()
    confirmed_at = {gap.id: gap.confirmed_at for gap in update.gaps}
    reopened = Counter(each.gap_id for each in obeyed if isinstance(each, ReopenGap))
    inherited = {confirmed_at.get(each.gap_id) for each in obeyed if isinstance(each, SplitGap)} - {None}

    made = set()
    for event in events:
        if event.old_status is None and confirmed_at.get(event.gap_id) in inherited:
            made.add(event.event_id)
        elif reopened[event.gap_id] and _opens(event):
            reopened[event.gap_id] -= 1
            made.add(event.event_id)
    return made


def _opens(event: GapStatusChanged) -> bool:
    closed = (Status.DISMISSED, Status.RESOLVED)
    return event.old_status in closed and event.new_status not in closed and event.merged_id is None
