"""From version 1 to version 2."""

from typing import Any

import numpy as np

from openworld.operators.state.snapshots import from_plain
from openworld.operators.text.errors.masking import error_template

_Plain = dict[str, Any]


def detector(state: _Plain) -> _Plain:
    """Return as much of version 2's form as the next migration reads."""
    state["unscored"] = state.pop("shelf")
    for part in ("gaps", "novelty", "unscored"):
        state[part] = with_templates(state[part])
    topics = state["gaps"].pop("topics")
    for gap in state["gaps"]["gaps"].values():
        gap["group"] = gap.pop("topic")
    state["gaps"]["groups"] = {"history": _history(topics), "coverage": {"scopes": _scopes(topics)}}
    return state


def likeness(metric: _Plain) -> _Plain:
    return {name: value for name, value in metric.items() if name not in ("caution", "slack", "rush", "due")}


def with_templates(plain: Any) -> Any:
    """Mask the members' errors as today."""
    match plain:
        case ["error", str(error)]:
            return ["error", error_template(error)]
        case list():
            return list(map(with_templates, plain))
        case dict():
            return {key: with_templates(value) for key, value in plain.items()}
    return plain


def _history(topics: _Plain) -> _Plain:
    """Version 1 kept the recent outcomes in a ring. They become rows, oldest first."""
    ring = topics["recent"]
    old = {name: from_plain(ring[name], np.ndarray) for name in ("order", "vectors", "reported")}
    rows = sorted((row for row, member in enumerate(ring["members"]) if member), key=old["order"].__getitem__)
    columns = {"vector": old["vectors"][rows], "order": old["order"][rows], "reported": old["reported"][rows]}
    columns |= dict.fromkeys(("failures_one_in", "successes_one_in"), np.ones(len(rows), np.int32))
    members = [ring["members"][row] for row in rows]
    return {"members": members, "columns": columns, "likeness": likeness(topics["metric"])}


def _scopes(topics: _Plain) -> dict[int, _Plain]:
    """A scope says which outcomes are a gap's. Version 1 had balls, which it called spots, and one outage."""
    spots, outage = topics["spots"]["spots"].values(), topics["outage"]
    scopes = [{"group": each["topic"], "centre": each["centre"], "radius": each["radius"]} for each in spots]
    if outage["topic"]:
        end = None if outage["active"] else outage["ended"]
        scopes.append({"group": outage["topic"], "onset": topics["recent"]["count"], "end": end})
    return dict(enumerate(scopes))
