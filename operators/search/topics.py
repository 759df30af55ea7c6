"""Topics that fail: of many requests, or of one that keeps coming."""

from collections.abc import Callable, Mapping
from math import log

import numpy as np
from msgspec.structs import replace

from openworld.operators.search import balls, evidence, joining
from openworld.operators.search.evidence import surprise
from openworld.operators.search.joining import Piece
from openworld.operators.search.rule import Rule, Topic
from openworld.operators.search.runs import Finding, Runs
from openworld.operators.window.window import Rows

TIGHT = 0.6  # the cohesion below which a topic is loose
SHAPE = 2.0  # the penalty, in nats, for choosing a ball's centre and radius
COPY = 0.97  # the likeness from which two requests are the same one
WORDINGS = 4  # of one request, from which they are pooled. Two hard requests may be that alike by chance
EDGE = 0.1  # of likeness, by which one failure may widen a ball
MAX_BALLS = 48  # that a standing rule may grow to
_COMPARED = 200  # failures, and successes, that show how one-offs fare
_POOL = 1_000  # rows around one failure in which its ball is sought
_NEAREST = (10, 40, 160)  # rows around it that the cheap test looks at


def everywhere(runs: Runs) -> list[Piece]:
    """Return the strong balls among the open rows."""
    rows = np.flatnonzero(runs.open)
    if np.count_nonzero(runs.failed[rows]) < runs.fewest:
        return []
    requests = balls.Requests(runs, rows)
    return _pieces(requests, balls.grow(requests, balls.seeds(requests), whole=True))


def around(runs: Runs, row: int) -> list[Piece]:
    """Return the ball around one failure, if there is a strong one."""
    window = runs.window
    likely = window.shortlist(row, runs.open, 2 * _NEAREST[-1])
    near = _nearest_first(likely, window.point[likely] @ window.point[row], window.chance)
    bar = 0.0 if runs.by_count else balls.STRONG - 1
    if not any(runs.is_promising(np.sort(near[:count]), bar) for count in _NEAREST):
        return []
    alike = window.point @ window.point[row]
    near = _nearest_first(np.flatnonzero(runs.open), alike[runs.open], window.chance)[:_POOL]
    requests = balls.Requests(runs, np.flatnonzero(runs.open & window.same_request(near)))
    seed = np.flatnonzero(window.request[requests.rows] == window.request[row])
    return _pieces(requests, balls.grow(requests, [seed], whole=False))


def widened(runs: Runs, rule: Rule, row: int) -> Rule | None:
    """Widen a rule's nearest ball to a failure just outside, if the runs between fail as the rule does."""
    assert rule.topic
    window, (centres, radii) = runs.window, (rule.topic.centres, rule.topic.radii.copy())
    own = centres @ window.point[row]
    ball = int((own - radii).argmax())
    least = max(radii[ball] - EDGE, balls.REACH * 0.7, window.chance)
    if own[ball] < least or not rule.covers(window.time[row]):
        return None
    shell = runs.open & rule.covers(window.time)
    since = slice(shell.argmax(), None)
    shell[since] &= window.point[since] @ centres[ball] >= own[ball]
    failures, size = np.count_nonzero(shell & runs.failed), np.count_nonzero(shell)
    if surprise(failures, size, runs.usual) <= surprise(failures, size, min(rule.rate, 0.95)):
        return None
    radii[ball] = own[ball]
    return replace(rule, topic=Topic(centres, radii))


def judge(runs: Runs, topic: Topic, rows: Rows | None = None) -> Finding:
    rows = np.flatnonzero(runs.open & topic.holds(runs.window.point)) if rows is None else rows
    # Each failure may start a topic, and the looser a topic is, the more ways there are to draw one.
    failures = runs.window.distinct(runs.failures(rows))
    points = runs.window.point[failures]
    cohesion = max(float(balls.centre_of(points)[1].mean()), 0.2) if len(points) else 1.0
    penalty = log(1 + runs.failed.sum()) * (TIGHT / cohesion) ** 2 + SHAPE * len(topic.radii)
    finding = runs.test(Rule(topic=topic), rows, penalty)
    if cohesion < TIGHT and finding.score > 0:
        return runs.test(Rule(topic=topic), rows, penalty, odds=_odds_of_one_offs(runs, rows, failures))
    return finding


def joined(
    runs: Runs, pieces: list[Piece], standing: Mapping[int, Rule], rows_of: Callable[[int], Rows], found: int
) -> tuple[list[Finding], dict[int, Rule]]:
    """Return the new topics, best first, and the standing rules that have grown."""
    if not pieces:
        return [], {}
    centres = Topic.union([piece.topic for piece in pieces]).centres
    old = [
        Piece(runs, rule.topic, rows_of(owner), -np.inf if rule.since is None else rule.since, owner)
        for owner, rule in standing.items()
        if rule.topic and (rule.topic.centres @ centres.T).max() >= runs.window.chance
    ]
    held = np.concatenate([piece.rows for piece in pieces])
    others = runs.without(held)

    def finding(piece: Piece) -> Finding:
        own = others.without(held[:0])
        own.open[piece.rows] = True
        return judge(own, piece.topic, piece.rows)

    # Join strictly first, and then as the number of faults allows. One ball cannot tell that number.
    is_alone = len(pieces) == 1 and found <= 1
    together = joining.join([*old, *pieces], 1 if is_alone else joining.MANY)
    if len(pieces) > 1:
        faults = found + sum(runs.are_enough(piece.rows) for piece in together if piece.owner is None)
        together = joining.join(together, faults) if faults < joining.MANY else together
    grown = {
        piece.owner: replace(standing[piece.owner], topic=piece.topic)
        for piece in together
        if piece.owner is not None and piece.parts and len(piece.topic.radii) <= MAX_BALLS
    }
    findings = [finding(piece) for piece in together if piece.owner is None]
    return sorted((each for each in findings if each.score > -np.inf), key=lambda each: -each.score), grown


def single_requests(runs: Runs, failures: Rows, topics: list[Finding]) -> list[Finding]:
    """Return the requests of these failures that keep failing, outside topics with a positive score."""
    window = runs.window
    counts = np.bincount(window.request.compress(runs.open & runs.failed), minlength=window.request_count)
    is_repeated = counts >= max(runs.fewest, 2)
    failures = failures[is_repeated[window.request[failures]]]
    if not len(failures):
        return []
    for topic in topics:
        if topic.score > 0:
            runs = runs.without(topic.rows)
    failures = failures[runs.open[failures]]
    centres = window.distinct(failures)
    centres = window.sample(centres, len(centres))  # so that the order of a log does not matter

    untried, penalty, found = runs.open.copy(), log(max(is_repeated.sum(), 1)), []
    wordings = window.point[centres] @ window.point.T >= balls.REWORDED
    for row, copies in zip(centres.tolist(), wordings, strict=True):
        is_reworded = len(np.unique(window.request[untried & copies])) >= WORDINGS
        rows = np.flatnonzero(untried & (copies if is_reworded else window.request == window.request[row]))
        if untried[row] and runs.is_promising(rows, 0.0 if runs.by_count else evidence.PROOF):
            untried[rows] = False
            rule = Rule(topic=Topic.ball(window.point[row], balls.REWORDED if is_reworded else COPY))
            found.append((rule, rows, penalty if is_reworded else penalty - SHAPE))  # copies have no shape
    # Each is compared with the runs outside them all, or many such requests would hide each other.
    rest = runs.without(~untried)
    tested = (rest.test(*each, repeats_count=True) for each in found)
    return [finding for finding in tested if finding.score > 0]


def _nearest_first(rows: Rows, alike: np.ndarray, least: float) -> Rows:
    is_near = alike >= least
    return rows[is_near][np.argsort(-alike[is_near], kind="stable")]


def _odds_of_one_offs(runs: Runs, inside: Rows, failures: Rows) -> float:
    """Return how much higher the odds of failure are, outside a topic, for requests as isolated as its own.

    One-offs often fail more than the usual requests, and a handful of them always have something in common.
    """
    window, distinct = runs.window, runs.distinct
    limit = np.median(runs.closeness(window.sample(failures, _COMPARED // 4)))
    shares = []
    for kind in (runs.failed, ~runs.failed):
        rows = window.sample(distinct[kind[distinct]], _COMPARED)
        rows = rows[runs.open[rows] & ~np.isin(rows, inside)]
        shares.append((np.count_nonzero(runs.closeness(rows) <= limit) + 1) / (len(rows) + 2))
    return max(float(shares[0] / shares[1]), 1.0)


def _pieces(requests: balls.Requests, found: list[balls.Ball]) -> list[Piece]:
    runs, pieces = requests.runs, []
    for ball in found:
        rows = np.flatnonzero(runs.open & runs.window.same_request(requests.rows[ball.inside]))
        pieces.append(Piece(runs, Topic.ball(ball.centre, ball.radius), rows, requests.onsets[ball.onset]))
    return pieces
