"""Version 2 kept two sets of gaps, each with its own history and running totals. They become one window."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from math import inf
from typing import Any

import numpy as np
from msgspec.structs import replace

from openworld.operators.facts.member import Member
from openworld.operators.gaps.counts import Thinned
from openworld.operators.gaps.expired import NOBODY, Expired, Tally
from openworld.operators.gaps.figures import cited_verdicts
from openworld.operators.gaps.ledger import GapsState
from openworld.operators.gaps.placing import Placer
from openworld.operators.gaps.tracked import Absorbed, Application, Part, TrackedGap
from openworld.operators.search.balls import REACH, centre_of
from openworld.operators.search.rule import Rule, Topic
from openworld.operators.state.seen import digest
from openworld.operators.state.snapshots import from_plain
from openworld.operators.vectors.likeness import Likeness
from openworld.operators.vectors.table import VectorTable
from openworld.operators.window.verdicts import FAILURE, Judged
from openworld.operators.window.window import NO_PART, WindowState
from openworld.schemas.signals import VerdictSource
from openworld.schemas.solution import Solution

_Plain = dict[str, Any]
_SAME = (
    "status",
    "regressed",
    "resolved_at",
    "decision",
    "name",
    "marks",
    "last_command",
    "split_from",
    "split_command",
    "reopened",
    "escalated",
    "explored_until",
    "penalised",
)
_OTHER = {VerdictSource.GIVEN: Judged.SUCCEEDED, VerdictSource.INFERRED: Judged.NO_SIGNAL}


@dataclass
class _Row:
    member: Member
    vector: np.ndarray
    part: int = NO_PART
    one_in: tuple[int, ...] = (1,) * len(Judged)


def convert(state: _Plain, totals: list[int]) -> tuple[WindowState, GapsState]:
    """Take the gaps out of a detector's state. Each keeps its id, decisions, outcomes and counts."""
    sources = {
        VerdictSource.GIVEN: state.pop("gaps"),
        VerdictSource.INFERRED: state.pop("inferred_gaps", None),
    }
    likeness = from_plain(sources[VerdictSource.GIVEN]["groups"]["history"]["likeness"], Likeness)
    now, start = (
        state["timeline"]["clock"]["now"],
        max(old["window"]["start"] for old in sources.values() if old),
    )
    new, rows = GapsState(hints=_hints(sources[VerdictSource.GIVEN])), dict(_unscored(state.pop("unscored")))
    for source, old in sources.items():
        if old:
            _convert_source(old, source, new, rows, likeness, (start, now))
    new.opened = max(new.opened, sources[VerdictSource.GIVEN]["opened"])  # so that no id comes twice

    ordered, window = (
        [rows[number] for number in sorted(rows)],
        WindowState(likeness=likeness, start=start, totals=totals),
    )
    if ordered:
        cites = {gap.keys[0]: cited_verdicts(gap) for gap in new.gaps}
        rules = {part.key: (part.rule, gap.source) for gap in new.gaps for part in gap.parts}
        vectors = np.array([row.vector for row in ordered], np.float16)
        window.members = [replace(row.member, request=digest(row.member.text)) for row in ordered]
        window.columns = {
            "vector": vectors,
            "recent": np.array([row.member.time >= start for row in ordered]),
            "one_in": np.array([row.one_in for row in ordered], np.int32),
            "part": np.array([row.part for row in ordered]),
            "topic": Placer(rules).topics.of(likeness.project(vectors.astype(np.float32))),
            # The store knew only of the outcomes that a gap cites.
            "reported": np.array(
                [(2 * r.part + 1) * (r.part and int(cites[r.part][Judged.of(r.member)])) for r in ordered]
            ),
        }
    return window, new


def _convert_source(
    old: _Plain,
    source: VerdictSource,
    new: GapsState,
    rows: dict[int, _Row],
    likeness: Likeness,
    span: tuple[float, float],
) -> None:
    history, (start, now) = old["groups"]["history"], span
    columns = {name: from_plain(column, np.ndarray) for name, column in history["columns"].items()}
    members = from_plain(history["members"], list[Member])
    times = np.array([*(member.time for member in members), now])
    gaps = []
    for plain in (each for each in old["gaps"].values() if each["status"]):
        scopes = [
            each for each in old["groups"]["coverage"]["scopes"].values() if each["group"] == plain["group"]
        ]
        if rules := list(_rules(plain, scopes, likeness, times, columns["order"])):
            gaps.append((plain, _gap(plain, rules, source, new, now)))
    parts = {plain["group"]: gap.keys[0] for plain, gap in gaps if plain["group"]}

    for at, member in enumerate(members):
        one_in = [1] * len(Judged)
        one_in[FAILURE[source]], one_in[_OTHER[source]] = (
            columns["failures_one_in"][at],
            columns["successes_one_in"][at],
        )
        member = replace(member, failed=member.failed or None) if member.inferred else member
        rows[member.number] = _Row(
            member, columns["vector"][at], parts.get(columns["reported"][at], NO_PART), tuple(one_in)
        )
    for plain, gap in gaps:
        vectors = from_plain(plain["evidence"]["vectors"], VectorTable)
        for member in from_plain(plain["evidence"]["members"], list[Member]):
            rows.setdefault(member.number, _Row(member, vectors[member.number])).part = gap.keys[0]
    for plain, gap in gaps:
        held = [row.member for row in rows.values() if row.part == gap.keys[0]]
        gap.parts[0].expired.absorb(_expired(plain, gap, held))
        _note_thinned(new.thinned, gap.keys[0], plain["window"], held, source, start)
    explained = [plain["window"] for plain, _ in gaps]
    others = [row.member for row in rows.values() if row.part not in parts.values()]
    _note_thinned(new.thinned, NO_PART, old["window"], others, source, start, explained)
    new.gaps += [gap for _, gap in gaps]


def _rules(
    gap: _Plain, scopes: list[_Plain], likeness: Likeness, times: np.ndarray, order: np.ndarray
) -> Iterator[Rule]:
    def time_at(place: int | None) -> float | None:
        return float(times[np.searchsorted(order, place)]) if place else None

    proven = gap["confirmed_at"] is not None
    rule = Rule(proven=proven, rate=gap["peak_rate"], selection_bias=gap["story"].get("luck", 0.0))
    for scope in sorted(
        (s for s in scopes if s.get("trait")), key=lambda scope: scope["trait"][0] == "error"
    ):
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
    fields = {name: old[name] for name in _SAME if name in old} | {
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
    users = Counter(evidence["users"]["members"]) - Counter(
        digest(m.user_id) for m in cited if m.user_id is not None
    )
    tallies = (
        {(user, verdict): Tally(count) for user, count in users.items()} if users.total() <= left else {}
    )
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
    thinned: Thinned,
    part: int,
    window: _Plain,
    held: list[Member],
    source: VerdictSource,
    start: float,
    less: list[_Plain] = [],  # noqa: B006 - it is only read
) -> None:
    """Note what an old window's buckets count beyond the outcomes that are held, and beyond other windows."""
    starts = sorted(each for each in window["buckets"] if each >= start)
    kept = Counter((int(np.searchsorted(starts, m.time, "right")) - 1, Judged.of(m)) for m in held)
    for at, bucket in enumerate(starts):
        counts = np.array(window["buckets"][bucket]) - sum(
            np.array(w["buckets"].get(bucket, (0, 0))) for w in less
        )
        for verdict, count in ((FAILURE[source], counts[0]), (_OTHER[source], counts[1] - counts[0])):
            if count > kept[at, verdict]:
                thinned.add(part, bucket, verdict, int(count) - kept[at, verdict])


def _unscored(old: _Plain) -> Iterator[tuple[int, _Row]]:
    vectors = from_plain(old["vectors"], VectorTable)
    for plain, cluster_id, *_ in old["items"].values():
        member = replace(from_plain(plain, Member), cluster_id=cluster_id)
        yield member.number, _Row(member, vectors[member.number])


def _hints(old: _Plain) -> Any:
    return from_plain({"hints": old["hints"]}, GapsState).hints
