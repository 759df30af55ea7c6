from collections import Counter
from threading import get_ident
from unittest.mock import patch

import bytewax.operators as op
from bytewax.dataflow import Dataflow
from bytewax.inputs import DynamicSource, StatelessSourcePartition
from bytewax.testing import TestingSink as MemorySink
from bytewax.testing import cluster_main
from msgspec.structs import replace

from openworld.operators import steps
from openworld.operators.admission.admission import Admission
from openworld.schemas.config import Config
from openworld.schemas.outcome import Outcome
from openworld.schemas.pipeline import NO_PIPELINES
from openworld.schemas.records import NextTurn, Rescore
from tests.operators.join.test_join import outcome, score, span
from tests.several_workers import in_new_process

WORKERS = 4


def run_of(name, context, text, time=0):
    usual = outcome(name, context, session_id="s", user_id="u1", response="It is paid.", signals=())
    return replace(usual, text=text, time=time)


class Partitions(DynamicSource):
    """Each worker reads one list of records."""

    def __init__(self, lists):
        self.lists = lists

    def build(self, step_id, worker_index, worker_count):
        return Partition(self.lists[worker_index])


class Partition(StatelessSourcePartition):
    def __init__(self, records):
        self.batches = (records[start : start + 16] for start in range(0, len(records), 16))

    def next_batch(self):
        return next(self.batches)


def on_workers(partitions):
    flow, results = Dataflow("test"), []
    source = op.input("records", flow, Partitions(partitions))
    joined, _ = steps.join("join", source, Config(), steps.Ending(), lambda _: None)
    op.output("results", steps.admit("admit", joined, NO_PIPELINES), MemorySink(results))
    cluster_main(flow, [], 0, worker_count_per_proc=WORKERS)
    return [work.item for work in results]


def watched_on_workers(partitions):
    """Also return the thread that admitted each item."""
    admitted, admit = [], Admission.admit

    def counting_admit(self, *arguments):
        admitted.append(get_ident())
        return admit(self, *arguments)

    with patch.object(Admission, "admit", counting_admit):
        return on_workers(partitions), admitted


def test_each_worker_gets_its_share_of_the_outcomes():
    records = [outcome(str(number), f"c{number % 200}") for number in range(1000)]
    partitions = [records[worker::WORKERS] for worker in range(WORKERS)]
    results, admitted = in_new_process(watched_on_workers, partitions)
    assert sorted(results, key=lambda each: each.context_hash) == sorted(
        records, key=lambda each: each.context_hash
    )
    assert [0.15 < share / 1000 < 0.35 for share in Counter(admitted).values()] == [True] * WORKERS


def test_scores_spans_and_next_turns_meet_their_outcomes_from_other_partitions():
    names = [str(number) for number in range(100)]
    results = in_new_process(
        on_workers,
        [
            [*(outcome(name, f"c{name}") for name in names), span("t", 1, tool="pay")],
            [*(score(name) for name in reversed(names)), span("t")],
            [run_of("first", "talk", "Pay the rent")],
            [run_of("second", "talk", "This is useless")],
        ],
    )
    verdicts = {}
    for item in results:
        if isinstance(item, Outcome):
            verdicts[item.id] = item.success
        elif isinstance(item, Rescore):
            assert item.outcome_id in verdicts  # a late score never overtakes its outcome
            verdicts[item.outcome_id] = item.success
    assert [verdicts[name] for name in names] == [False] * 100
    assert [item.tools for item in results if getattr(item, "id", "") == "t"] == [("pay",)]
    earlier, *turns, later = [item for item in results if item.context_hash == "talk"]
    assert turns == ([NextTurn("talk", "first", frustrated=True)] if earlier.id == "first" else [])
    assert {earlier.id, later.id} == {"first", "second"}
