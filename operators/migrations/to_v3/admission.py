"""`Admission`, from version 2 to version 3."""

from typing import Any


def migrate(state: dict[str, Any]) -> dict[str, Any]:
    return state
