"""From version 1 to version 2."""

from typing import Any


def detector(state: dict[str, Any]) -> dict[str, Any]:
    state["unscored"] = state.pop("shelf")
    return state
