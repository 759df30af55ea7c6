"""`DistillerState`, from version 2 to version 3."""

from typing import Any

from openworld.operators.migrations.to_v3 import repeats


def migrate(state: dict[str, Any]) -> dict[str, Any]:
    state["ids"] = repeats.migrate(state["ids"], state["clock"])
    return state
