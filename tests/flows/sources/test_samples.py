"""A file with no times is a sample, and each of its contexts is told when it ends."""

import json

import bytewax.operators as op
import numpy as np
import pytest
from bytewax.dataflow import Dataflow
from bytewax.testing import TestingSink as MemorySink
from bytewax.testing import TestingSource as MemorySource
from bytewax.testing import run_main

from openworld.flows.dataflow import Sources, read_and_embed
from openworld.flows.embedding import choose_pipelines
from openworld.flows.embedding.step import Models
from openworld.flows.sources.memory import reading
from openworld.operators.join.join import Join
from openworld.schemas.config import Config
from openworld.schemas.outcome import Outcome
from openworld.schemas.records import FilesEnd, SampleEnd
from tests.flows.sources.test_files import append, line

SPAN = {
    "traceId": "ab" * 16,
    "spanId": "cd" * 8,
    "name": "agent",
    "attributes": [{"key": "input.value", "value": {"stringValue": "Pay the invoice"}}],
}
UNTIMED = {
    "records": line("Pay the invoice"),
    "table": "text,success\nPay the invoice,no\n",
    "transcript": json.dumps({"messages": [{"role": "user", "content": "Pay the invoice"}]}),
    "trace": json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [SPAN]}]}]}),
}


def batches(runs, count=50):
    items = []
    for _ in range(count):
        try:
            items += runs.partition.next_batch()
        except StopIteration:
            break
    runs.snapshot = runs.partition.snapshot()
    return items


@pytest.mark.parametrize("kind", UNTIMED)
def test_a_file_with_no_times_gives_untimed_outcomes_and_then_its_end(runs, tmp_path, kind):
    (tmp_path / "log").write_text(UNTIMED[kind])
    runs.start(tmp_path / "log")
    outcome, end = Join(Config()).take(batches(runs))
    assert (outcome.timed, end) == (False, SampleEnd(outcome.context_hash))


def test_only_contexts_with_untimed_outcomes_hear_of_the_end(runs, tmp_path):
    (tmp_path / "a").write_text(
        line("a", context={"is": "timed"}, time=1e9) + line("b", context={"is": "timed"})
    )
    (tmp_path / "b").write_text(line("c"))
    runs.start(tmp_path)
    *outcomes, end = Join(Config()).take(batches(runs))
    assert [outcome.timed for outcome in outcomes] == [True, True, False]
    assert end == SampleEnd(outcomes[2].context_hash)


def test_a_sample_ends_once_however_its_run_was_stopped(runs, tmp_path):
    (log := tmp_path / "log").write_text("".join(line(f"request {n}") for n in range(1_000)))
    join, items = Join(Config()), []
    while not (items and isinstance(items[-1], SampleEnd)):
        runs.start(log)
        read = batches(runs, 1)
        runs.source.stop.set()
        items += join.take(read + batches(runs))
        runs.start()  # as triage does
        assert batches(runs) == []
        join = Join(Config(), join.snapshot())
    assert [type(item) for item in items] == [Outcome] * 1_000 + [SampleEnd]
    runs.start(log)
    assert list(join.take(batches(runs))) == []


def test_a_followed_sample_ends_whenever_it_has_been_read_to_its_end(runs, tmp_path):
    runs.start(log := tmp_path / "log", follow=True)
    for text in "ab":
        append(log, line(text))
        items = []
        while not items:
            items = batches(runs)
        assert [type(item) for item in items + batches(runs)] == [Outcome, FilesEnd]


def test_the_order_of_a_sample_does_not_change_what_is_taken_for_boilerplate():
    template = " ".join(f"rule{letter} applies" for letter in "abcdefghijklmnopqrst")
    wishes = ["refund my order", "cancel the flight", "reset my password", "book a room"]
    records = [{"text": f"{template} Ask ann@example.com: {wish}"} for wish in wishes]

    def embed(pipeline, texts):
        return np.ones((len(texts), 4), np.float32)

    for order in (records, records[::-1]):
        with reading(order, Config()) as read:
            sources = Sources(MemorySource([item for batch in read for item in batch]), MemorySource([]))
        models = Models(choose_pipelines(Config().embedding), embed)
        works, _ = read_and_embed(flow := Dataflow("sample"), sources, models, Config(), print)
        op.output("out", works, MemorySink(taken := []))
        run_main(flow)
        assert sorted(work.gist for work in taken) == sorted(wishes)
