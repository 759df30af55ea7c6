import bytewax.operators as op
import pytest
from bytewax.dataflow import Dataflow
from bytewax.testing import TestingSource as ListSource
from bytewax.testing import cluster_main

from openworld.flows.balance import Balance, worker_key
from tests.several_workers import in_new_process


def shares(*loads):
    """Each load is a process's own texts, and its seconds of embedding and of other work."""
    balances = [Balance(process_id, len(loads)) for process_id in range(len(loads))]
    for balance in balances:
        for _ in range(1000):
            for process_id, load in enumerate(loads):
                balance.add_load(process_id, [figure / 100 for figure in load])
    return [pytest.approx(balance.shares(), abs=0.01) for balance in balances]


def test_texts_are_shared_evenly_until_enough_has_been_measured():
    assert Balance(1, 4).shares() == [0.25] * 4


def test_equally_busy_processes_keep_their_own_texts():
    assert shares([1000, 2, 1], [1000, 2, 1]) == [[1, 0], [0, 1]]


def test_the_process_of_the_one_busy_context_embeds_only_what_it_has_time_for():
    assert shares([1000, 1, 1], [0, 1, 0])[0] == [0.25, 0.75]
    assert shares([1000, 1, 3], [0, 1, 0], [0, 0, 0])[0] == [0, 0.5, 0.5]


def test_texts_go_to_the_processes_that_have_time_to_spare():
    assert shares([3000, 2, 3], [2000, 2, 2], [1000, 2, 1]) == [[1 / 3, 0, 2 / 3], [0, 1, 0], [0, 0, 1]]


@pytest.mark.parametrize("size", [2, 5])
def test_bytewax_gives_each_workers_key_to_that_worker(size):
    assert in_new_process(workers_by_key, size) == {
        worker_key(worker, size): worker for worker in range(size)
    }


def workers_by_key(size):
    flow, seen = Dataflow("keys"), {}
    keyed = op.input("in", flow, ListSource([(worker_key(worker, size), 0) for worker in range(size)]))
    moved = op.stateful_map("move", keyed, lambda state, value: (state, value))
    op.inspect_debug("note", moved, lambda step, item, epoch, worker: seen.update({item[0]: worker}))
    cluster_main(flow, [], 0, worker_count_per_proc=size)
    return seen
