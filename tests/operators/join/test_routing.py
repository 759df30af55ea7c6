import pickle
from collections import Counter, defaultdict
from itertools import count
from threading import get_ident
from unittest.mock import patch

import bytewax.operators as op
from bytewax.dataflow import Dataflow
from bytewax.inputs import DynamicSource, StatelessSourcePartition
from bytewax.testing import TestingSink as MemorySink
from bytewax.testing import cluster_main
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from openworld.operators import steps
from openworld.operators.admission.admission import Admission
from openworld.operators.join.join import Join
from openworld.operators.join.routing import Merger, by_context, split
from openworld.operators.state.seen import digest
from openworld.schemas.commands import ForgetUser
from openworld.schemas.config import Config
from openworld.schemas.outcome import Outcome, Reject
from openworld.schemas.pipeline import NO_PIPELINES
from openworld.schemas.records import NextTurn, Rescore
from tests.operators.join.test_join import NAMES, RECORDS, limited, outcome, score, span
from tests.several_workers import in_new_process

WORKERS = 4


def run_of(name, context, text, time=0):
    usual = outcome(name, context, session_id="s", user_id="u1", response="It is paid.", signals=())
    return replace(usual, text=text, time=time)


SAID = st.sampled_from(["Pay the rent", "No, I meant in euros", "Thanks, that works", "This is useless"])
RUNS = st.builds(run_of, NAMES, st.sampled_from("cd"), SAID, st.integers(0, 9))
FORGET = st.just(ForgetUser(context_hash="c", digests=(digest("u1"),), until=2))


@settings(max_examples=100, derandomize=True, database=None, deadline=None)
@given(st.lists(st.lists(RECORDS | RUNS | FORGET, max_size=8), min_size=3, max_size=6), st.randoms())
def test_whichever_way_is_ahead_a_context_gets_what_the_join_alone_would_give(batches, chance):
    config, tickets = limited(waiting_spans=2, waiting_scores=2), count()
    alone, join, expected, got = Join(config), Join(config), defaultdict(list), defaultdict(list)
    straight, joined = [], []
    for batch in batches:
        for item in alone.take(batch):
            expected[getattr(item, "context_hash", Reject)].append(item)
        part = split(batch, tickets, config.failure)
        straight += part.to_contexts
        joined += by_context(join.take(part.to_join))

    mergers = defaultdict(Merger)
    chance.shuffle(straight)  # they may come from several processes
    while ways := [way for way in (straight, joined) if way]:
        match chance.choice(ways).pop(0):
            case context, arrival:
                got[context] += mergers[context].take([arrival])
            case reject:
                got[Reject].append(reject)
    assert {key: items for key, items in got.items() if items} == expected
    assert not any(mergers.values())


def test_the_join_gets_no_text_and_no_vector_of_a_whole_outcome():
    whole = replace(run_of("a", "c", "Pay the rent " * 100), embedding=(0.5,) * 384)
    sent = pickle.dumps(split([whole], count(), Config().failure).to_join)
    assert b"rent" not in sent
    assert b"paid" not in sent
    assert len(sent) < 400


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
    op.output("results", steps.admit("admit", joined, NO_PIPELINES)[0], MemorySink(results))
    cluster_main(flow, [], 0, worker_count_per_proc=WORKERS)
    return [work.item for work in results]


def watched_on_workers(partitions):
    """Also return the thread that admitted each item, and the outcomes that the join was given."""
    admitted, joined, admit, take = [], [], Admission.admit, Join.take

    def counting_admit(self, *arguments):
        admitted.append(get_ident())
        return admit(self, *arguments)

    def counting_take(self, records):
        records = list(records)
        joined.extend(record for record in records if isinstance(record, Outcome))
        return take(self, records)

    with patch.object(Admission, "admit", counting_admit), patch.object(Join, "take", counting_take):
        return on_workers(partitions), admitted, joined


def test_each_worker_gets_its_share_of_the_outcomes_and_the_join_none():
    records = [outcome(str(number), f"c{number % 200}") for number in range(1000)]
    partitions = [records[worker::WORKERS] for worker in range(WORKERS)]
    results, admitted, joined = in_new_process(watched_on_workers, partitions)
    assert sorted(results, key=lambda each: each.context_hash) == sorted(
        records, key=lambda each: each.context_hash
    )
    assert joined == []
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
