"""A comparison's figures in words, for a terminal, Markdown and Jupyter alike."""

from collections.abc import Callable
from decimal import ROUND_HALF_UP, Decimal

from openworld.schemas.comparison import Change, ChangeKind, Comparison, Example, Flip, Rate
from openworld.schemas.signals import VerdictSource


def kind(change: Change) -> str:
    return f"{change.kind}{' (inferred)' if change.verdict_source is VerdictSource.INFERRED else ''}"


def rate(side: Rate) -> str:
    if not side.outcome_count:
        return "no outcomes"
    share = _tenths(100 * side.failure_count / side.outcome_count)  # `failure_rate` is already rounded
    return f"{share}% ({side.failure_count:,} of {side.outcome_count:,})"


def difference(change: Change) -> str:
    if change.difference is None:
        return "unknown"
    middle, low, high = (f"{_tenths(100 * each):+}" for each in (change.difference, *change.interval))
    return f"{middle} points ({low} to {high})"


def _tenths(number: float) -> Decimal:
    """A half rounds away from zero, as on the dashboard."""
    return Decimal(number).quantize(Decimal("0.1"), ROUND_HALF_UP)


FIGURES: dict[str, Callable[[Change], str]] = {
    "Failed before": lambda change: rate(change.before),
    "Failed after": lambda change: rate(change.after),
    "Like for like": difference,
}


def contrast(change: Change) -> str:
    """Return how runs end with a behaviour and without it, or nothing for another kind of change."""
    shift = change.behavior
    return f"{rate(shift.with_it)} with it, {rate(shift.without_it)} without" if shift else ""


def title(change: Change) -> str:
    return f'"{change.title}"' if change.kind is ChangeKind.TOPIC else change.title


def change_lists(found: Comparison) -> dict[str, tuple[Change, ...]]:
    lists = ("Worse", found.worse), ("Better", found.better), ("Changed", found.changed)
    return {name: rows for name, rows in lists if rows}


def flip_lists(found: Comparison) -> dict[str, tuple[Flip, ...]]:
    lists = ("Newly failing", found.newly_failing), ("Newly passing", found.newly_passing)
    return {name: rows for name, rows in lists if rows}


def lost_lists(found: Comparison) -> dict[str, tuple[Example, ...]]:
    lists = ("Vanished", found.vanished), ("Lost their verdict", found.lost_verdict)
    return {name: rows for name, rows in lists if rows}
