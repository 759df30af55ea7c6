"""Version 1 kept a ring of recent outcomes, and balls that it called spots. They become rows and scopes."""

from typing import Any

import numpy as np

from openworld.operators.state import snapshots

_COLUMNS = ("vectors", "order", "session", "failures", "successes", "spot", "topic", "reported")
# What only the search of version 1 had a use for.
_SPENT = {
    "metric": ("caution", "slack", "rush", "due"),
    "recent": ("capacity", "oldest", "spared", "dropped", "arrived", "fit"),
    "spots": ("failures", "regroup_due", "keys"),
    "spot": (
        "settled",
        "due",
        "last_seen",
        "stood_at",
        "crowding",
        "size",
        "distinct",
        "length",
        "anchor",
        "score",
        "pinned",
    ),
    "outage": ("unchecked", "baseline", "recovery"),
}


def likeness(metric: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in metric.items() if name not in _SPENT["metric"]}


def gaps(state: dict[str, Any]) -> dict[str, Any]:
    """Return as much of version 2's form as the next migration reads."""
    for gap in state["gaps"].values():
        gap["group"] = gap.pop("topic")
        gap["story"]["kind"] = "outage" if gap["story"].pop("everywhere") else "topic"
    confirmed = {gap["group"]: gap for gap in state["gaps"].values() if gap["confirmed_at"] is not None}
    metric, recent, spots, outage = _fields(state.pop("topics"), "metric", "recent", "spots", "outage")
    count, held, *arrays = _fields(recent, "count", "members", *_COLUMNS, spent="recent")
    old = {name: snapshots.from_plain(each, np.ndarray) for name, each in zip(_COLUMNS, arrays, strict=True)}
    rows = sorted((row for row, member in enumerate(held) if member), key=old["order"].__getitem__)
    old = {name: column[rows] for name, column in old.items()}

    [spots] = _fields(spots, "spots", spent="spots")
    scopes = [_ball(spot, confirmed.get(spot["topic"])) for spot in spots.values()]
    group, active, rate, ended = _fields(outage, "topic", "active", "rate", "ended", spent="outage")
    if group:
        scopes.append(
            {
                "group": group,
                "onset": count,
                "end": None if active else ended,
                "proven_at": count,
                "rate": rate,
            }
        )

    ones = np.ones(len(rows), np.int32)
    columns = {"vector": old["vectors"], "failures_one_in": ones, "successes_one_in": ones}
    columns |= {name: old[name] for name in ("order", "reported")}
    history = {"members": [held[row] for row in rows], "columns": columns, "likeness": likeness(metric)}
    return state | {"groups": {"history": history, "coverage": {"scopes": dict(enumerate(scopes, 1))}}}


def _ball(spot: dict[str, Any], confirmed_gap: dict[str, Any] | None) -> dict[str, Any]:
    group, centre, radius, proven_at = _fields(spot, "topic", "centre", "radius", "proven_at", spent="spot")
    return {
        "group": group,
        "centre": centre,
        "radius": radius,
        "proven_at": proven_at if confirmed_gap else None,
        "rate": confirmed_gap["peak_rate"] if confirmed_gap else 0.0,
    }


def _fields(plain: dict[str, Any], *names: str, spent: str = "") -> list[Any]:
    if unknown := plain.keys() - {*names, *_SPENT.get(spent, ())}:
        raise ValueError(f"version 1 has no field {min(unknown)!r}")
    return [plain[name] for name in names]
