"""`DistillerState`, from version 2 to version 3."""

from typing import Any

from openworld.operators.migrations.to_v3 import repeats


def migrate(state: dict[str, Any]) -> dict[str, Any]:
    state["ids"] = repeats.migrate(state["ids"], state["clock"])
    if length := state["vector_length"]:
        state.setdefault("lengths", {"counts": {}})["counts"].setdefault(length, state["outcomes"])
    for pattern in state["book"]["patterns"].values():
        pattern.pop("record", None)
        pattern["summary"] = pattern.pop("story") | {"due": 0}
    return state
