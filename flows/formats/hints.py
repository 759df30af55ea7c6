"""Where a record that no reader knows may hold its request and its verdict."""

from collections.abc import Iterator

from openworld.flows.formats import values

_DEPTH, _MOST_VALUES = 4, 200
_ASKING = ("user", "task", "goal", "problem", "ask", "quest", "quer", "prompt", "request", "instruct", "said")


def likely_text(row: object) -> str | None:
    """Return the path of the first sentence, unless another's name says that it was asked."""
    sentences = [path for path, value in _leaves(row) if isinstance(value, str) and value.count(" ") > 1]
    return min(sentences, key=lambda path: not any(word in path.lower() for word in _ASKING), default=None)


def likely_verdicts(row: object) -> Iterator[tuple[str, bool | None]]:
    """Yield each path with its value as a verdict, or None if it can be none."""
    for path, value in _leaves(row):
        if not values.is_nothing(value):
            yield path, verdict if isinstance(verdict := values.to_bool(value), bool) else None


def _leaves(value: object, path: str = "", depth: int = _DEPTH) -> Iterator[tuple[str, object]]:
    if not isinstance(value, dict | list):
        yield path[1:], value
    elif depth:
        for key, each in (
            list(value.items())[:_MOST_VALUES] if isinstance(value, dict) else enumerate(value[:1])
        ):
            yield from _leaves(each, f"{path}.{key}", depth - 1)
