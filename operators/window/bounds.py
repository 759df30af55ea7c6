"""What keeps the window bounded: where it starts, and which outcomes a busy context keeps."""

from math import ceil, floor

import numpy as np

from openworld.operators.window import verdicts
from openworld.operators.window.verdicts import Judged
from openworld.operators.window.window import Mask, Window
from openworld.schemas.base import digest
from openworld.schemas.config import GapsConfig, LimitsConfig
from openworld.schemas.signals import VerdictSource
from openworld.schemas.time import DAY, Seconds

STEPS = 168  # the start moves in this many steps per window: hourly, by default
QUIET = 1_000  # verdicts. By default, a context with fewer in a week reaches back until it has them,
QUIET_UNSCORED = 5_000  # or this many runs whose verdict is inferred,
MAX_REACH: Seconds = 365 * DAY  # but no further than this


def step_of(config: GapsConfig) -> Seconds:
    return config.window_seconds / STEPS


def start_at(now: Seconds, window: Window, config: GapsConfig) -> Seconds:
    """Return the time from which outcomes are recent."""
    start = now - config.window_seconds
    if config.window_hours == "auto":
        timed = window.recent & np.isfinite(window.time)
        enough = ((window.rated(VerdictSource.GIVEN), QUIET), (verdicts.INFERRED, QUIET_UNSCORED))
        reach = max(_nth_latest(window.time[timed & kind[window.verdict]], count) for kind, count in enough)
        start = min(start, max(reach, now - MAX_REACH))
    return floor(start // step_of(config) * step_of(config) * 1000) / 1000  # as exact as the store keeps it


def thin(window: Window, limits: LimitsConfig) -> Mask:
    """Return the rows that a busy context lets go, and note in the others how many each stands for.

    The latest outcomes all stay, since a score may yet come for them. Of the rest, only the commonest kinds
    of verdict are thinned to an even sample, so rare failures in busy traffic are all kept.
    """
    given = verdicts.GIVEN[window.verdict]
    timed = window.recent & np.isfinite(window.time)
    latest = _last(timed & given, limits.recent_outcomes // 2) | awaiting_scores(window, limits)
    older = np.flatnonzero(window.recent & ~latest)
    room = limits.recent_outcomes - np.count_nonzero(latest & given)
    gone = np.zeros(len(window), bool)
    if len(older) <= room:
        return gone

    kinds = window.verdict[older]
    sizes = np.bincount(kinds, window.weights(older), len(Judged))
    share = _equal_share(sizes, 0.75 * float(room))
    window.one_in[older] = np.maximum(window.one_in[older], [max(1, ceil(size / share)) for size in sizes])
    # By the id, so that the order of a sample does not matter, and a thinner sample is part of a thicker one.
    draws = np.array([digest(member.outcome_id) / 2**63 for member in window.members(older)])
    gone[older] = draws * window.weights(older) >= 1
    return gone


def awaiting_scores(window: Window, limits: LimitsConfig) -> Mask:
    """Return the rows that stay for a late score, even once they have left the window."""
    return _last(np.isfinite(window.time) & ~verdicts.GIVEN[window.verdict], limits.unscored_outcomes)


def _nth_latest(times: np.ndarray, count: int) -> Seconds:
    return float(np.partition(times, -count)[-count]) if len(times) >= count else 0.0


def _last(mask: Mask, count: int) -> Mask:
    return np.asarray(mask & (np.cumsum(mask[::-1])[::-1] <= count))


def _equal_share(sizes: np.ndarray, room: float) -> float:
    """Return the cap at which these sizes fill the room."""
    for place, size in enumerate(np.sort(sizes)):
        if size > (share := room / (len(sizes) - place)):
            break
        room -= size
    return share
