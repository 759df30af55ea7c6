"""Version 1 kept a ring of recent outcomes, and balls that it called spots. They become rows and scopes."""

from typing import Any

import numpy as np

from openworld.operators.common import snapshots
from openworld.operators.common.likeness import Likeness
from openworld.operators.common.member import Member
from openworld.operators.common.sequential_tests import Recovery
from openworld.operators.gaps.groups import GroupsState
from openworld.operators.history.coverage import CoverageState
from openworld.operators.history.outcomes import NO_GROUP, Columns, HistoryState
from openworld.operators.history.scopes import Scope

_COLUMNS = ("vectors", "order", "session", "failures", "successes", "spot", "topic", "reported")
# What only the search of version 1 had a use for.
_SPENT = {
    "metric": ("caution", "slack", "rush", "due"),
    "recent": ("capacity", "oldest", "spared", "dropped", "arrived", "fit"),
    "spots": ("failures", "regroup_due"),
    "spot": ("settled", "due", "last_seen", "stood_at", "crowding", "size", "distinct", "length"),
    "outage": ("unchecked",),
}


def likeness(metric: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in metric.items() if name not in _SPENT["metric"]}


def gaps(state: dict[str, Any]) -> dict[str, Any]:
    """Every gap keeps its outcomes and its place. The new search adds to it, and never takes it apart."""
    for gap in state["gaps"].values():
        gap["group"] = gap.pop("topic")
        gap["story"]["kind"] = "outage" if gap["story"].pop("everywhere") else "topic"
    confirmed = {gap["group"]: gap for gap in state["gaps"].values() if gap["confirmed_at"] is not None}
    metric, recent, spots, outage = _fields(state.pop("topics"), "metric", "recent", "spots", "outage")
    count, held, *arrays = _fields(recent, "count", "members", *_COLUMNS, spent="recent")
    old = {name: snapshots.from_plain(each, np.ndarray) for name, each in zip(_COLUMNS, arrays, strict=True)}
    rows = sorted((row for row, member in enumerate(held) if member), key=old["order"].__getitem__)
    old = {name: column[rows] for name, column in old.items()}
    members = snapshots.from_plain([held[row] for row in rows], list[Member])

    spots, keys = _fields(spots, "spots", "keys", spent="spots")
    scopes, scope = {}, np.zeros(len(rows), np.int64)
    for key, (old_key, spot) in enumerate(spots.items(), 1):
        scopes[key], scope[old["spot"] == old_key] = _ball(spot, confirmed.get(spot["topic"])), key
    names = ("topic", "active", "baseline", "rate", "recovery", "ended")
    group, active, baseline, rate, recovery, ended = _fields(outage, *names, spent="outage")
    if group != NO_GROUP:
        key, end = len(scopes) + 1, None if active else ended
        scopes[key] = Scope(group=group, onset=count, end=end, proven_at=count, rate=rate, settled=True)
        scope[old["topic"] == group] = key

    columns = Columns(
        vector=old["vectors"],
        order=old["order"],
        time=np.array([member.time for member in members], np.float64),
        session=old["session"],
        failed=~old["successes"],
        retry=~old["successes"] & ~old["failures"],
        failures_one_in=np.ones(len(rows), np.int32),
        successes_one_in=np.ones(len(rows), np.int32),
        scope=scope,
        locked=np.isin(scope, [key for key, each in scopes.items() if each.proven]),
        nearest=np.zeros(len(rows), np.int64),
        nearness=np.zeros(len(rows), np.float32),
        reported=old["reported"],
    )
    history = HistoryState(count, members, columns, likeness=snapshots.from_plain(likeness(metric), Likeness))
    recovery = snapshots.from_plain(recovery, Recovery) if active else Recovery()
    groups = GroupsState(history, CoverageState(scopes, keys), recovery, baseline if active else None)
    return state | {"groups": groups}


def _ball(spot: dict[str, Any], confirmed_gap: dict[str, Any] | None) -> Scope:
    names = ("topic", "centre", "radius", "anchor", "proven_at", "score", "pinned")
    group, centre, radius, anchor, proven_at, score, pinned = _fields(spot, *names, spent="spot")
    return Scope(
        group=group,
        centre=snapshots.from_plain(centre, np.ndarray),
        radius=radius,
        anchor=snapshots.from_plain(anchor or centre, np.ndarray),
        proven_at=proven_at if anchor and confirmed_gap else None,
        rate=confirmed_gap["peak_rate"] if confirmed_gap and confirmed_gap["status"] != "resolved" else 0.0,
        score=score,
        settled=bool(anchor and confirmed_gap) or pinned,
        pinned=pinned,
    )


def _fields(plain: dict[str, Any], *names: str, spent: str = "") -> list[Any]:
    if unknown := plain.keys() - {*names, *_SPENT.get(spent, ())}:
        raise ValueError(f"version 1 has no field {min(unknown)!r}")
    return [plain[name] for name in names]
