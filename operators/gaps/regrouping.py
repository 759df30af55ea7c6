"""Keep the balls in the right topics as they grow. A topic's id stays with the ball that was proven first."""

from collections.abc import Callable, Iterable

import numpy as np

from openworld.operators.candidates.grouping import FULL, Part, affinity, are_unlike, group
from openworld.operators.candidates.topics import centre_of, two_means
from openworld.operators.history.coverage import Coverage
from openworld.operators.history.outcomes import NO_GROUP, History, Rows
from openworld.operators.history.scopes import Scope

MOST = 0.75  # of some failures, for them to be confined to one topic or tool
ONE_TOPIC = 0.45  # the cohesion from which a fault's failures may be a topic's
_NEIGHBOURS = 4  # topics that one is compared with
_FEWEST = 8  # failures in a half


def regroup(coverage: Coverage, topic: int, stands_alone: Callable[[list[int]], bool]) -> None:
    """Group a topic's balls afresh, among its neighbours. Balls leave only if they are a gap alone."""
    scopes, history = coverage.scopes, coverage.history
    centres = np.array([ball.centre for ball in _proven_balls(coverage, [topic]).values()])
    balls = _proven_balls(
        coverage, {topic, *map(coverage.group_of, coverage.placer.proven_near(centres, history.chance))}
    )

    def part(keys: list[int]) -> Part:
        rows = np.flatnonzero(np.isin(history.columns.scope, keys))
        settled = any(balls[key].settled for key in keys)
        return Part.of(history, rows, keys, balls[keys[0]].group, settled=settled)

    members: dict[int, list[int]] = {}
    for key in sorted(balls, key=lambda key: (not balls[key].settled, balls[key].proven_at, key)):
        members.setdefault(balls[key].group, []).append(key)
    own = members.pop(topic)
    alike = {t: max(float((centres @ balls[k].centre).max()) for k in keys) for t, keys in members.items()}
    near = sorted(alike, key=lambda t: -alike[t])[:_NEIGHBOURS]
    settled = [key for key in own if balls[key].settled]
    units = [settled, *([key] for key in own if key not in settled), *(members[t] for t in near)]
    if len(units := [keys for keys in units if keys]) < 2:
        return

    founders = {own[0]: topic} | {members[t][0]: t for t in near}
    before = [ball.group for ball in balls.values()]
    for joined in group([part(keys) for keys in units], history, coverage.found):
        homes = sorted(founders[key] for key in joined.keys if key in founders)
        if not homes and not stands_alone(joined.keys):
            continue
        home = homes[0] if homes else coverage.new_group()
        for key in joined.keys:
            scopes[key].group = home
        coverage.merges += [(home, other) for other in homes[1:]]
    for survivor, absorbed in coverage.merges:
        for scope in scopes.values():
            scope.group = survivor if scope.group == absorbed else scope.group
    if coverage.merges or before != [ball.group for ball in balls.values()]:
        coverage.changed()


def _proven_balls(coverage: Coverage, topics: Iterable[int]) -> dict[int, Scope]:
    return {key: s for topic in topics for key, s in coverage.scopes_of(topic) if s.is_ball and s.proven}


def is_one_topic(history: History, failures: Rows) -> bool:
    points = history.points[failures]
    if centre_of(points)[1].mean() < ONE_TOPIC:
        return False
    side = two_means(points)
    if min(np.count_nonzero(side), np.count_nonzero(~side)) <= (1 - MOST) * len(side):
        return True
    one, other = (Part.of(history, failures[half], [], NO_GROUP, settled=False) for half in (side, ~side))
    return not are_unlike(one, other, history)


def worth_halving(history: History, rows: Rows, topics: int) -> tuple[Rows, Rows] | None:
    """Return the failures on each side of a ball that is full or holds two topics, the older side first."""
    failures = history.failures(rows)
    if len(failures) < 2 * _FEWEST:
        return None
    side = two_means(history.points[failures])
    if not _FEWEST <= np.count_nonzero(side) <= len(side) - _FEWEST:
        return None
    older, newer = sorted((failures[side], failures[~side]), key=lambda half: half[2])
    one, other = (Part.of(history, half, [], NO_GROUP, settled=False) for half in (older, newer))
    return (older, newer) if len(failures) >= FULL or affinity(one, other, history, topics) <= 0 else None
