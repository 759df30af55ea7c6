"""Decides which changes of a gap need an alert, and puts them in the outbox with the update that made them.

No event tells of an escalation, and an update shows a gap only as its batch left it. So each step up
in severity is one alert, counted from the level last announced, which is history and rewinds with it.
"""

from collections.abc import Collection, Iterator
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select

from openworld.flows.store import tables
from openworld.flows.store.database import insert_new, upsert
from openworld.flows.store.read.reader import Reader
from openworld.schemas.base import derive_id
from openworld.schemas.events import Alert, AlertType, GapStatusChanged
from openworld.schemas.gap import Severity, Status
from openworld.schemas.update import Group, Update

_TRACES = 3  # links per alert
_LEVELS = (
    select(*tables.alert_levels.c["gap_id", "confirmation_id", "severity_rank"])
    .where(tables.alert_levels.c.context_hash == bindparam("context"))
    .where(tables.alert_levels.c.gap_id.in_(bindparam("ids", expanding=True)))
    .order_by(tables.alert_levels.c.revision)
)


class _Level(NamedTuple):
    confirmation_id: str | None = None  # None unless the gap is confirmed
    severity_rank: int = 0


class _Change(NamedTuple):
    id: str
    type: AlertType
    time: datetime
    severity: Severity
    gap_id: str


def add_alerts(connection: Connection, update: Update, endpoints: Collection[str]) -> None:
    """Levels are kept even with no endpoint, so that one added later gets no old alerts."""
    events = [event for event in update.events if isinstance(event, GapStatusChanged)]
    merges = {merge.old_id: merge.new_id for merge in update.merges if merge.group is Group.GAP}
    merges = {old_id: new_id for old_id, new_id in merges.items() if old_id != new_id}
    confirmed = [gap for gap in update.gaps if gap.status is Status.CONFIRMED]
    ids = {*(event.gap_id for event in events), *merges, *merges.values(), *(gap.id for gap in confirmed)}
    if not ids:
        return
    stored = connection.execute(_LEVELS, {"context": update.context_hash, "ids": list(ids)})
    before = dict.fromkeys(ids, _Level()) | {id_: _Level(*level) for id_, *level in stored}
    levels = dict(before)

    # Whoever made a change needs no page about it.
    expected = {event.event_id for event in events if event.reopened or event.split_from}
    jumped = {gap.id for gap in update.gaps if gap.escalated}
    news = [each for event in events for each in _follow(levels, event, jumped) if each.id not in expected]
    for old_id, new_id in merges.items():  # a merged gap keeps the higher level already announced
        rank = max(levels[old_id].severity_rank, levels[new_id].severity_rank)
        if levels[new_id].confirmation_id:
            levels[new_id] = levels[new_id]._replace(severity_rank=rank)
    for gap in confirmed:
        news += _escalate(levels, gap.id, gap.severity, gap.last_seen)

    stamp = {"context_hash": update.context_hash, "revision": update.revision}
    for gap_id, level in levels.items():
        if level != before[gap_id]:
            upsert(connection, tables.alert_levels, **stamp, gap_id=gap_id, **level._asdict())
    for alert in _with_evidence(Reader(connection), update, news, merges) if endpoints else ():
        insert_new(connection, tables.outbox, **stamp, endpoint=list(endpoints), id=alert.id, body=alert)


def _follow(levels: dict[str, _Level], event: GapStatusChanged, jumped: Collection[str]) -> list[_Change]:
    gap_id, confirms = event.gap_id, event.new_status is Status.CONFIRMED
    if event.merged_id is not None:
        levels[gap_id] = levels.get(event.merged_id, _Level()) if confirms else _Level()
        return []
    if confirms:
        levels[gap_id] = _Level(event.event_id, event.severity.rank)
        kind = AlertType.REGRESSED if event.old_status is Status.RESOLVED else AlertType.CONFIRMED
        if event.old_status is Status.DISMISSED and gap_id in jumped:
            kind = AlertType.ESCALATED
        return [_Change(event.event_id, kind, event.time, event.severity, gap_id)]
    news = _escalate(levels, gap_id, event.severity, event.time)  # it may have risen earlier in the batch
    levels[gap_id] = _Level()
    return news


def _escalate(levels: dict[str, _Level], gap_id: str, severity: Severity, time: datetime) -> list[_Change]:
    confirmation_id, announced = levels[gap_id]
    if confirmation_id is None or severity.rank <= announced:
        return []
    levels[gap_id] = _Level(confirmation_id, severity.rank)
    return [
        _Change(derive_id(confirmation_id, step), AlertType.ESCALATED, time, step, gap_id)
        for step in Severity
        if announced < step.rank <= severity.rank
    ]


def _with_evidence(
    reader: Reader, update: Update, news: list[_Change], merges: dict[str, str]
) -> Iterator[Alert]:
    gaps = {gap.id: gap for gap in update.gaps}
    for id_, kind, time, severity, gap_id in news:
        while gap_id in merges:
            gap_id = merges[gap_id]
        if gap := gaps.get(gap_id):  # or it was resolved and evicted within the batch
            traces = tuple(reader.traces(gap, _TRACES))
            yield Alert(id=id_, type=kind, time=time, severity=severity, gap=gap, traces=traces)
