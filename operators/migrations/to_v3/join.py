"""`JoinState`, from version 2 to version 3."""

from typing import Any


def migrate(state: dict[str, Any]) -> dict[str, Any]:
    for trace in state.get("traces", {}).values():
        trace.pop("answered", None)
        for span in trace.get("spans", {}).values():
            span["results"] = span.pop("failed_steps", [])
    return state
