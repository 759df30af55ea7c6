"""Version 2 kept two sets of gaps, each with its own history and running totals. They become one window."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from math import inf
from typing import Any

import numpy as np
from msgspec.structs import replace

from openworld.operators.facts.member import Member
from openworld.operators.gaps.ledger.counts import Thinned
from openworld.operators.gaps.ledger.expired import NOBODY, Expired, Tally
from openworld.operators.gaps.ledger.figures import cited_verdicts
from openworld.operators.gaps.ledger.ledger import GapsState
from openworld.operators.gaps.ledger.placing import Placer
from openworld.operators.gaps.ledger.tracked import Absorbed, Application, Part, TrackedGap
from openworld.operators.search.balls import REACH, centre_of
from openworld.operators.search.rule import Rule, Topic
from openworld.operators.state.snapshots import from_plain
from openworld.operators.vectors.likeness import Likeness
from openworld.operators.vectors.table import VectorTable
from openworld.operators.window.verdicts import FAILURE, Judged
from openworld.operators.window.window import NO_PART, WindowState
from openworld.schemas.base import digest
from openworld.schemas.signals import VerdictSource
from openworld.schemas.solution import Solution

_Plain = dict[str, Any]
# The fields of a gap that carry over as they are.
_STATUS_FIELDS = ("status", "regressed", "resolved_at", "escalated", "explored_until", "penalised")
_TRIAGE_FIELDS = ("decision", "name", "marks", "last_command", "split_from", "split_command", "reopened")
_OTHER = {VerdictSource.GIVEN: Judged.SUCCEEDED, VerdictSource.INFERRED: Judged.NO_SIGNAL}


@dataclass
class _Row:
    member: Member
    vector: np.ndarray
    part: int = NO_PART
    one_in: tuple[int, ...] = (1,) * len(Judged)


def convert(state: _Plain, totals: list[int]) -> tuple[WindowState, GapsState]:
    """Take the gaps out of a detector's state. Each keeps its id, decisions, outcomes and counts."""
    given, inferred = state.pop("gaps"), state.pop("inferred_gaps", None)
    start = max(old["window"]["start"] for old in (given, inferred) if old)
    likeness = from_plain(given["groups"]["history"]["likeness"], Likeness)
    window = WindowState(likeness=likeness, start=start, totals=totals)
    new, rows = from_plain({"hints": given["hints"]}, GapsState), dict(_unscored(state.pop("unscored")))
    for source, old in ((VerdictSource.GIVEN, given), (VerdictSource.INFERRED, inferred)):
        if old:
            _convert_source(old, source, new, rows, window, state["timeline"]["clock"]["now"])
    new.opened = max(new.opened, given["opened"])  # so that no id comes twice
    if rows:
        _fill(window, [rows[number] for number in sorted(rows)], new.gaps)
    return window, new


def _fill(window: WindowState, rows: list[_Row], gaps: list[TrackedGap]) -> None:
    cites = {gap.keys[0]: cited_verdicts(gap) for gap in gaps}
    rules = {part.key: (part.rule, gap.source) for gap in gaps for part in gap.parts}
    vectors = np.array([row.vector for row in rows], np.float16)
    parts = np.array([row.part for row in rows])
    is_cited = np.array([row.part != NO_PART and cites[row.part][Judged.of(row.member)] for row in rows])
    window.members = [replace(row.member, request=digest(row.member.text)) for row in rows]
    window.columns = {
        "vector": vectors,
        "recent": np.array([row.member.time >= window.start for row in rows]),
        "one_in": np.array([row.one_in for row in rows], np.int32),
        "part": parts,
        "topic": Placer(rules).topics.of(window.likeness.project(vectors.astype(np.float32))),
        "reported": (2 * parts + 1) * is_cited,  # the store knew only of the outcomes that a gap cites
    }


def _convert_source(
    old: _Plain, source: VerdictSource, new: GapsState, rows: dict[int, _Row], window: WindowState, now: float
) -> None:
    history, all_scopes = old["groups"]["history"], old["groups"]["coverage"]["scopes"].values()
    columns = from_plain(history["columns"], dict[str, np.ndarray])
    members = from_plain(history["members"], list[Member])
    times = np.array([*(member.time for member in members), now])
    gaps = []
    for plain in (each for each in old["gaps"].values() if each["status"]):
        scopes = [each for each in all_scopes if each["group"] == plain["group"]]
        if rules := list(_rules(plain, scopes, window.likeness, times, columns["order"])):
            gaps.append((plain, _gap(plain, rules, source, new, now)))
    parts = {plain["group"]: gap.keys[0] for plain, gap in gaps if plain["group"]}

    for at, member in enumerate(members):
        one_in = [1] * len(Judged)
        one_in[FAILURE[source]] = columns["failures_one_in"][at]
        one_in[_OTHER[source]] = columns["successes_one_in"][at]
        member = replace(member, failed=member.failed or None) if member.inferred else member
        part = parts.get(columns["reported"][at], NO_PART)
        rows[member.number] = _Row(member, columns["vector"][at], part, tuple(one_in))
    for plain, gap in gaps:
        vectors = from_plain(plain["evidence"]["vectors"], VectorTable)
        for member in from_plain(plain["evidence"]["members"], list[Member]):
            rows.setdefault(member.number, _Row(member, vectors[member.number])).part = gap.keys[0]

    # Failures and outcomes, by the start of their bucket. Each gap's are taken out.
    rest = {time: np.array(n) for time, n in old["window"]["buckets"].items() if time >= window.start}
    for plain, gap in gaps:
        held = [row.member for row in rows.values() if row.part == gap.keys[0]]
        gap.parts[0].expired.absorb(_expired(plain, gap, held))
        buckets = {time: n for time, n in plain["window"]["buckets"].items() if time >= window.start}
        _note_thinned(new.thinned, gap.keys[0], buckets, held, source)
        rest = {time: counts - buckets.get(time, 0) for time, counts in rest.items()}
        new.gaps.append(gap)
    others = [row.member for row in rows.values() if row.part not in parts.values()]
    _note_thinned(new.thinned, NO_PART, rest, others, source)


def _rules(
    gap: _Plain, scopes: list[_Plain], likeness: Likeness, times: np.ndarray, order: np.ndarray
) -> Iterator[Rule]:
    def time_at(place: int | None) -> float | None:
        return float(times[np.searchsorted(order, place)]) if place else None

    proven = gap["confirmed_at"] is not None
    rule = Rule(proven=proven, rate=gap["peak_rate"], selection_bias=gap["story"].get("luck", 0.0))
    on_facts = [scope for scope in scopes if scope.get("trait")]
    for scope in sorted(on_facts, key=lambda scope: scope["trait"][0] == "error"):
        yield from_plain(replace(rule, facts=(scope["trait"],), since=time_at(scope["onset"])), Rule)
    if balls := [scope for scope in scopes if scope.get("centre")]:
        centres = np.array([from_plain(ball["centre"], np.ndarray) for ball in balls])
        topic = Topic(centres, np.array([ball["radius"] for ball in balls], np.float32))
        yield replace(rule, topic=topic, since=time_at(min(ball.get("onset", 0) for ball in balls)))
    elif outages := [scope for scope in scopes if not scope.get("trait")]:
        last = max(outages, key=lambda scope: scope["onset"])
        yield replace(rule, since=time_at(last["onset"]), until=time_at(last["end"]))
    elif not scopes and len(vectors := from_plain(gap["evidence"]["vectors"], VectorTable).matrix):
        centre, alike = centre_of(likeness.project(vectors))
        radius = max(REACH * alike.mean(), min(alike.min(), alike.mean() - 0.15))
        yield replace(rule, topic=Topic.ball(centre, radius), unscored=bool(gap["unscored"]))


def _gap(old: _Plain, rules: list[Rule], source: VerdictSource, new: GapsState, now: float) -> TrackedGap:
    story, (first, *merged) = old["story"], rules
    # A part needs an id that the store resolves, so only the gaps that were merged can give more of them.
    named = [(old["id"], first), *zip(old["merged_ids"], merged, strict=False)]
    exposed = (story.get("exposure") or {}).get("counts") or (old["peak_rate"], 1)
    parts = [
        Part(key, id_, rule, confirmed_at=old["confirmed_at"], failing_rate=exposed[0] / max(exposed[1], 1))
        for key, (id_, rule) in enumerate(named, new.opened + 1)
    ]
    parts[0].absorbed = [Absorbed(id_) for id_ in old["merged_ids"][len(parts) - 1 :]]
    new.opened += len(parts)
    fields = {name: old[name] for name in (*_STATUS_FIELDS, *_TRIAGE_FIELDS) if name in old} | {
        "parts": parts,
        "source": source,
        "relapsed_at": old["onset"],
        "settled": old["confirmed_at"] is not None or old["marked"] or old["decision"] is not None,
        "detected_title": story["title"],
        "began": story["onset"] or old["evidence"]["first_seen"],
        "was_handled": story["handled_before"] or old["was_known"],
        "announced": [solution["id"] for solution in old["solutions"]],
        "quoted": old["evidence"]["users"],
    }
    gap = from_plain(fields, TrackedGap)
    for solution in from_plain([*old["applied"], *old.get("withdrawn", ())], list[Solution]):
        counted_until = max(now, solution.applied_at.timestamp()) if solution.applied_at else inf
        gap.applications.append(Application(solution, gap.keys, inf, counted_until))
    return gap


def _expired(old: _Plain, gap: TrackedGap, held: list[Member]) -> Expired:
    """Return what the gap's totals count beyond the outcomes that the window now holds."""
    evidence, verdict = old["evidence"], Judged.UNSCORED if gap.rule.unscored else FAILURE[gap.source]
    cited = [member for member in held if cited_verdicts(gap)[Judged.of(member)]]
    kept, others = Tally.of(cited), sum(Judged.of(member) is _OTHER[gap.source] for member in held)
    left = evidence["failures"] + old["unscored"] - kept.count
    users = Counter(evidence["users"]["members"])
    users -= Counter(digest(member.user_id) for member in cited if member.user_id is not None)
    by_user = users.items() if users.total() <= left else ()
    tallies = {(user, verdict): Tally(count) for user, count in by_user}
    if left > 0:
        sessions, one_in = evidence["sessions"]["outcomes"], evidence["sessions"]["one_in"]
        tallies[NOBODY, verdict] = Tally(
            left - sum(tally.count for tally in tallies.values()),
            evidence["first_seen"],
            evidence["last_seen"],
            min(0.0, evidence["negative_attribution"] - kept.harm),
            dict(Counter(evidence["signals"]) - Counter(kept.signals)),
            list(chain(sessions, range(len(sessions) * (one_in - 1)))),  # only a sample of many was kept
        )
    if (successes := evidence["outcomes"] - evidence["failures"] - old["unscored"] - others) > 0:
        tallies[NOBODY, _OTHER[gap.source]] = Tally(successes)
    return Expired(tallies)


def _note_thinned(
    thinned: Thinned, part: int, buckets: dict[float, Any], held: list[Member], source: VerdictSource
) -> None:
    """Note what an old window's buckets count beyond the outcomes that are held."""
    starts = sorted(buckets)
    kept = Counter((bisect_right(starts, member.time) - 1, Judged.of(member)) for member in held)
    for at, start in enumerate(starts):
        failures, outcomes = buckets[start]
        for verdict, count in ((FAILURE[source], failures), (_OTHER[source], outcomes - failures)):
            if count > kept[at, verdict]:
                thinned.add(part, start, verdict, int(count) - kept[at, verdict])


def _unscored(old: _Plain) -> Iterator[tuple[int, _Row]]:
    vectors = from_plain(old["vectors"], VectorTable)
    for plain, cluster_id, *_ in old["items"].values():
        member = replace(from_plain(plain, Member), cluster_id=cluster_id)
        yield member.number, _Row(member, vectors[member.number])
