"""`Admission`, from version 2 to version 3."""

from typing import Any


def migrate(state: dict[str, Any]) -> dict[str, Any]:
    # Many items and no text can only have been ready vectors.
    ready = state["turns"] if state["turns"] >= 10 and not state["has_text"] else 0
    return state | {"model": {"ready": ready}}
