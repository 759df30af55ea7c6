"""`DetectorState`, from version 2 to version 3."""

from typing import Any

from openworld.operators.context.rejects import IMPORTED
from openworld.operators.migrations.to_v3 import gaps, repeats
from openworld.operators.vectors.length import SETTLED


def migrate(state: dict[str, Any]) -> dict[str, Any]:
    state["ids"] = repeats.migrate(state["ids"], state["timeline"]["clock"])
    totals = state["totals"]
    given = [totals.pop("successes"), totals.pop("failures")]
    inferred, signalled = totals.pop("inferred_outcomes", 0), totals.pop("inferred_failures", 0)
    by_verdict = [totals["outcomes"] - sum(given) - inferred, *given, inferred - signalled, signalled]
    state["window"], state["gaps"] = gaps.convert(state, by_verdict)

    novelty = state["novelty"]
    marked = (mark["cluster"] for mark in novelty.get("marks", {}).values())
    for cluster in (*novelty["clusterer"]["clusters"].values(), *marked):
        for name in ("unscored", "unscored_sessions", "gap_id", "in_gap"):
            del cluster[name]
    if length := state["vector_length"]:
        count = SETTLED if state["first_origin"]["position"] == IMPORTED else totals["outcomes"]
        state.setdefault("lengths", {"counts": {}})["counts"].setdefault(length, count)
    return state
