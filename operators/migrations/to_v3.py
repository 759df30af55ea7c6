"""From version 2 to version 3."""

from array import array
from math import ceil
from typing import Any

from openworld.operators.admission.repeats import Repeats
from openworld.operators.context.rejects import IMPORTED
from openworld.operators.migrations import v2_gaps
from openworld.operators.vectors.length import SETTLED

_Plain = dict[str, Any]


def join(state: _Plain) -> _Plain:
    for trace in state.get("traces", {}).values():
        trace.pop("answered", None)
        for span in trace.get("spans", {}).values():
            span["results"] = span.pop("failed_steps", [])
    return state


def admission(state: _Plain) -> _Plain:
    # Many items and no text can only have been ready vectors.
    ready = state["turns"] if state["turns"] >= SETTLED and not state["has_text"] else 0
    return state | {"model": {"ready": ready}}


def distiller(state: _Plain) -> _Plain:
    """Patterns now take their clock, verdicts and imports from detection, which has always had its own."""
    book, recent, unscored = state["book"], state["recent"], state["unscored"]["notes"]
    ongoing = state.get("ongoing", {"notes": {}})["notes"]
    for number, note in ongoing.items():
        if correction := note[3]:  # it has yet to be accepted
            (recent["notes"].get(number) or unscored.setdefault(number, note))[3] = correction
    samples = [note[0] for note in (*recent["notes"].values(), *unscored.values())]
    for pattern in book["patterns"].values():
        for name in ("record", "hinted"):
            pattern.pop(name, None)
        pattern["summary"] = pattern.pop("story") | {"due": 0}
        support = pattern["support"]
        support["visits"] = {(session, user): count for session, user, count in support["visits"]}
        samples += support["samples"]
    for sample in samples:
        del sample[10:12]  # what a late score needed, to make a verdict
    del book["likeness"], recent["numbers"]
    book.pop("by_words", None)
    return {"book": book, "recent": recent, "unscored": unscored}


def detector(state: _Plain) -> _Plain:
    state["ids"] = repeats(state["ids"], state["timeline"]["clock"])
    totals = state["totals"]
    given = [totals.pop("successes"), totals.pop("failures")]
    inferred, signalled = totals.pop("inferred_outcomes", 0), totals.pop("inferred_failures", 0)
    by_verdict = [totals["outcomes"] - sum(given) - inferred, *given, inferred - signalled, signalled]
    state["window"], state["gaps"] = v2_gaps.convert(state, by_verdict)

    novelty = state["novelty"]
    marked = (mark["cluster"] for mark in novelty.get("marks", {}).values())
    for cluster in (*novelty["clusterer"]["clusters"].values(), *marked):
        for name in ("unscored", "unscored_sessions", "gap_id", "in_gap"):
            del cluster[name]
    if length := state["vector_length"]:
        count = SETTLED if state["first_origin"]["position"] == IMPORTED else totals["outcomes"]
        state.setdefault("lengths", {"counts": {}})["counts"].setdefault(length, count)
    return state


def repeats(ids: bytes, clock: _Plain) -> Repeats:
    """Version 2 kept ids without their requests. They stand for whatever is no later than its clock."""
    until = max(1, ceil(max(clock["now"], clock["leap"] or 0)))
    return Repeats(old=dict.fromkeys(array("q", ids), -until))
