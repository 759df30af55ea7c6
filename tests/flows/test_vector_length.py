"""Records whose vectors differ in length, in one context."""

import json
from contextlib import closing

import pytest

from openworld.flows.counters import Counters
from openworld.flows.queries.emerging import EmergingTopics
from openworld.flows.runtime import runner
from openworld.flows.runtime.in_memory import judge_outcomes
from openworld.flows.store import open_store
from tests.flows.traffic import PROJECTION, START, stored, traffic, write

TEXTS = [line.replace("south", "north") for line in traffic(200) if "broken" not in line]


def ready(count, length=3, name="trial"):
    record = {"time": START, "text": "try it", "context": {"tenant": "north"}, "user_id": "ann"}
    record |= {"tools": ["look", "pay"], "embedding": [1] * length}
    return [json.dumps(record | {"id": f"{name}{n}", "success": n == 0}) + "\n" for n in range(count)]


def run(state, lines):
    return runner.run([write(state.parent / "log.jsonl", lines)], state=state, config=PROJECTION)


def findings(state):
    return sorted((gap["title"], gap["status"], gap["failure_count"]) for gap in stored(state)["gaps"])


def test_texts_after_trial_vectors_are_taken_and_give_the_same_gaps(tmp_path):
    clean, once, resumed = (tmp_path / name for name in ("clean", "once", "resumed"))
    run(clean, TEXTS)
    summary = run(once, ready(5) + TEXTS)
    assert (summary.accepted, summary.rejected) == (5 + len(TEXTS), 0)
    assert findings(once) == findings(clean)
    assert "confirmed" in [status for _, status, _ in findings(once)]
    run(resumed, ready(5))
    run(resumed, ready(5) + TEXTS)
    assert stored(resumed) == stored(once)


@pytest.mark.parametrize(
    ("lines", "rejected"),
    [
        (ready(1) + TEXTS[:20], []),
        (ready(4) + TEXTS[:1] + ready(20, name="later"), []),
        (ready(1) + ready(20, 8, "real"), [2]),
        (TEXTS[:3] + ready(1) + TEXTS[3:20], [4]),
        (ready(10) + TEXTS[:2], [11, 12]),
    ],
    ids=["one trial", "a stray text", "a trial before ready vectors", "a stray vector", "settled"],
)
def test_a_stray_record_costs_no_others_and_a_reject_names_the_remedy(tmp_path, lines, rejected):
    summary = run(tmp_path / "state", lines)
    assert [each.position for each in summary.first_rejects] == rejected
    assert all("another `context`, or use another --state" in each.cause for each in summary.first_rejects)
    assert len(judge_outcomes(tmp_path / "log.jsonl", PROJECTION, None, Counters()).rejects) == len(rejected)


def test_stored_trial_vectors_are_left_out_of_what_compares_vectors(tmp_path):
    run(tmp_path / "state", ready(3) + TEXTS[:20])
    with closing(open_store(PROJECTION.store, tmp_path / "state", create=False)) as store:
        with store.reading() as reader:
            (context,) = reader.contexts()
            assert [each.number for each in reader.samples.of(context, 0)] == list(range(4, 24))
        assert EmergingTopics(store, PROJECTION).listed() == []
