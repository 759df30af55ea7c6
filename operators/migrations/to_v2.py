"""From version 1 to version 2."""

from typing import Any

from openworld.operators.migrations import v1_topics
from openworld.operators.text.errors.masking import error_template


def detector(state: dict[str, Any]) -> dict[str, Any]:
    state["unscored"] = state.pop("shelf")
    for part in ("gaps", "novelty", "unscored"):
        state[part] = with_templates(state[part])
    state["gaps"] = v1_topics.gaps(state["gaps"])
    return state


def with_templates(plain: Any) -> Any:
    """Mask the error traits as today, both in members and where they key a count or a share."""
    if isinstance(plain, list):
        return [_trait(each) if _is_error(each) else with_templates(each) for each in plain]
    if not isinstance(plain, dict):
        return plain
    result: dict[Any, Any] = {}
    for key, value in plain.items():
        if _is_error(key):
            trait = tuple(_trait(key))
            result[trait] = result.get(trait, 0) + value
        else:
            result[key] = with_templates(value)
    return result


def _is_error(plain: Any) -> bool:
    return (
        isinstance(plain, list | tuple)
        and len(plain) == 2
        and plain[0] == "error"
        and isinstance(plain[1], str)
    )


def _trait(old: Any) -> list[str]:
    return ["error", error_template(old[1])]
