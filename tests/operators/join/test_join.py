from datetime import timedelta
from itertools import permutations

import bytewax.operators as op
import pytest
from bytewax.dataflow import Dataflow
from bytewax.recovery import RecoveryConfig, init_db_dir
from bytewax.testing import TestingSink as MemorySink
from bytewax.testing import TestingSource as MemorySource
from bytewax.testing import run_main
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from openworld.operators import steps
from openworld.operators.join.join import Join
from openworld.schemas.base import digest
from openworld.schemas.commands import ForgetUser
from openworld.schemas.config import Config, TracesConfig
from openworld.schemas.outcome import Origin, Outcome, Score, Step
from openworld.schemas.pipeline import NO_PIPELINES
from openworld.schemas.records import JoinCounts, LateScore, Rescore, Span

HERE = Origin("memory", 1)


def limited(**limits):
    return Config(traces=TracesConfig(**limits))


def outcome(name, context="c", **fields):
    return Outcome(id=name, time=0, text="Pay it", context={}, context_hash=context, origin=HERE, **fields)


def span(trace, number=0, **fields):
    """Span 0 is the root, and has the request."""
    usual = {"root": True, "text": f"Pay invoice {trace}"} if number == 0 else {}
    return Span(trace_id=trace, span_id=str(number), time=number, origin=HERE, **usual | fields)


def score(target, success=False, name="", **fields):
    return LateScore(
        id=f"{target} {success} {name}", outcome_id=target, origin=HERE, success=success, name=name, **fields
    )


def take(join, *records):
    return list(join.take(records))


def restarted(join, config=None):
    return Join(config or Config(), join.snapshot())


def test_a_late_score_rescores_once_also_across_a_restart():
    join = Join(Config())
    take(join, outcome("a", success=True))
    join = restarted(join)
    assert take(join, score("a"), score("a")) == [Rescore("c", "a", False, None, HERE)]
    assert join.counts() == JoinCounts(scores=1, repeats=1, waiting_scores=0)
    assert take(restarted(join), score("a")) == []


def test_a_score_that_comes_first_waits_past_the_end_of_the_input():
    join = Join(Config())
    assert [*join.take([score("a", None, outcome=Score(-1))]), *join.flush()] == []
    assert join.counts().waiting_scores == 1
    assert take(restarted(join), outcome("a", success=True)) == [outcome("a", outcome=Score(-1))]


def test_a_score_that_names_a_context_waits_for_that_context():
    first, second = take(Join(Config()), score("a", context_hash="d"), outcome("a"), outcome("a", "d"))
    assert (first.success, second.success) == (None, False)


def test_contexts_that_number_their_outcomes_alike_each_get_their_own_scores():
    join = Join(Config())
    take(join, outcome("z", "d"), outcome("a"))
    assert take(join, score("a", context_hash="d")) == []
    assert take(join, outcome("a", "d"))[0].success is False
    late = take(restarted(join), score("a", True, context_hash="c"))
    assert late == [Rescore("c", "a", True, None, HERE)]


def test_an_outcome_fails_while_any_named_score_does():
    scores = score("a", False, "facts"), score("a", True, "tone"), score("a", True, "facts")
    _, *rescores = take(Join(Config()), outcome("a"), *scores, score("a", False, "tone"), score("a", True))
    assert [rescore.success for rescore in rescores] == [False, False, True, False, True]


def test_the_oldest_waiting_score_becomes_a_reject():
    [reject] = take(Join(limited(waiting_scores=2)), score("a"), score("b"), score("c"))
    assert "traces.waiting_scores" in reject.cause
    assert '"id":"a"' in reject.record


def test_the_memory_of_ids_is_bounded_and_holds_what_it_promises():
    join = Join(limited(remembered_ids=10))
    take(join, *(outcome(str(number)) for number in range(1005)))
    assert len(join.snapshot()) < 1_000
    assert [rescore.outcome_id for rescore in take(join, score("980"), score("995"))] == ["995"]


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_a_trace_that_comes_part_by_part_ends_as_if_it_came_whole(order):
    spans = [span("a", response="Paid"), span("a", 1, tool="pay", error="503"), span("a", 2, tool="pay")]
    whole, join, given = Join(Config()), Join(Config()), []
    [expected] = [*whole.take([*spans, score("a")]), *whole.flush()]
    for part in ([spans[order[0]], score("a")], [spans[order[1]]], [spans[order[2]]], spans):
        given += [each for each in (*join.take(part), *join.flush()) if isinstance(each, Outcome)]
        join = restarted(join)
    assert replace(given[-1], replaces=None) == expected
    assert [each.replaces for each in given] == [None] + ["a"] * (len(given) - 1)


def test_a_trace_stays_in_the_context_that_counted_it():
    join = Join(Config())
    [first] = take(join, span("a", 1, text="Pay it", context={"agent": "inner"}, last=True))
    [second] = take(join, span("a", context={"agent": "outer"}, last=True))
    assert (second.replaces, second.context_hash) == ("a", first.context_hash)


def test_a_finished_trace_of_a_forgotten_user_is_not_kept():
    join = Join(Config())
    take(join, span("before", user_id="ann", last=True))
    assert b"Pay invoice" in join.snapshot()
    forget = ForgetUser(context_hash="c", digests=(digest("ann"),), until=9)
    take(join, forget, span("after", user_id="ann", last=True))
    assert b"Pay invoice" not in join.snapshot()


def test_an_id_that_passes_to_another_outcome_starts_without_its_scores():
    join = Join(Config())
    take(join, outcome("a", release="1"), score("a"), score("a", name="tone"), outcome("a", release="2"))
    later = take(join, score("a", True, name="facts"), score("a"), score("a"))
    assert [each.success for each in later] == [True, False]


def test_a_span_of_a_trace_that_is_no_longer_kept_only_overturns_the_unjudged(monkeypatch):
    monkeypatch.setattr("openworld.operators.join.join._FINISHED_SPANS", 0)
    join = Join(Config())
    take(join, span("a"), span("b"), score("b", True))
    first, _ = join.flush()
    assert not take(join, span("a", 3, error="a step's, which the agent may have got past"))
    boom = {"error": "boom", "fatal": True}
    late = span("a"), span("a", 1, **boom), span("a", 2, **boom), span("b", 1, **boom)
    assert [*join.take(late), *join.flush()] == [Rescore(first.context_hash, "a", False, None, HERE)]
    assert join.counts().repeats == 1


def test_a_span_sent_twice_counts_once():
    join = Join(Config())
    take(join, span("a", 1, tool="pay"), span("a"), span("a", 1, tool="pay"))
    assert [each.tools for each in join.flush()] == [("pay",)]


def test_a_trace_with_no_request_is_rejected_and_may_still_get_one():
    join = Join(Config())
    take(join, span("a", 1))
    assert ["no request" in reject.cause for reject in join.flush()] == [True]
    take(join, span("a"))
    assert [each.id for each in join.flush()] == ["a"]


def test_past_the_bound_the_trace_that_was_quiet_longest_leaves():
    assert [each.id for each in take(Join(limited(waiting_spans=2)), span("a"), span("b"), span("a", 1))] == [
        "b"
    ]


def test_an_export_that_lists_the_newest_first_is_turned_round():
    join = Join(Config())
    take(join, span("new", 86_400, text="Pay it"), span("old"))
    assert [each.id for each in join.flush()] == ["old", "new"]


def test_a_trace_over_the_limit_gives_one_reject_and_its_outcome():
    join = Join(limited(spans_per_trace=3))
    [reject] = take(join, *(span("a", number, tool="pay") for number in range(1, 50)), span("a"))
    assert "traces.spans_per_trace" in reject.cause
    assert [(each.text, each.tools) for each in join.flush()] == [("Pay invoice a", ("pay",) * 3)]


def test_a_quiet_trace_leaves_soon_if_it_has_its_root_and_late_if_not():
    join = Join(Config())
    take(join, span("a", 1, text="Pay it"), span("b"), span("c", logged_call="0"), span("d", text=None))
    left = {getattr(each, "text", "reject"): tick for tick in range(1, 2000) for each in join.tick()}
    assert left == {"Pay invoice b": 7, "Pay invoice c": 25, "reject": 121, "Pay it": 1801}


def test_a_tool_call_of_ten_minutes_keeps_its_name_and_error():
    join = Join(Config())
    take(join, span("a", 1, text="Pay it"))
    assert [each for _ in range(1200) for each in join.tick()] == []
    assert join.counts().waiting_traces == 1
    take(join, span("a", 2, tool="pay", error="503", steps=(Step("pay", error="503"),)), span("a", text=None))
    assert [(each.tools, each.error) for _ in range(7) for each in join.tick()] == [(("pay",), "503")]


def test_forgetting_a_user_drops_the_text_of_their_waiting_traces():
    join = Join(Config())
    take(join, span("a"), span("a", 1, user_id="u1"), span("b", user_id="u2"))
    take(join, ForgetUser(context_hash="c", digests=(digest("u1"),), until=0), span("a", 2))
    assert b"invoice a" not in join.snapshot()
    assert [each.id for each in join.flush()] == ["b"]


NAMES = st.sampled_from("abcdefgh")
RECORDS = st.one_of(
    st.builds(outcome, NAMES),
    st.builds(
        span, NAMES, st.integers(0, 3), error=st.sampled_from([None, "boom"]), response_id=st.none() | NAMES
    ),
    st.builds(score, NAMES, st.booleans(), st.sampled_from(["", "tone"])),
)


@settings(max_examples=150, derandomize=True, database=None, deadline=None)
@given(st.lists(RECORDS, min_size=10, max_size=40))
def test_a_restart_after_every_record_changes_nothing(records):
    config = limited(waiting_spans=5, waiting_scores=2, remembered_ids=3, spans_per_trace=2)
    whole, join, results = Join(config), Join(config), []
    for record in records:
        results += take(join, record)
        join = restarted(join, config)
    assert [*results, *join.flush()] == [*whole.take(records), *whole.flush()]


def run(records, ending, recovery=None, batch_size=1):
    flow, results = Dataflow("test"), []
    source = op.input("records", flow, MemorySource(records, batch_size))
    joined, _ = steps.join("join", source, Config(), ending, lambda _: None)
    op.output("results", steps.admit("admit", joined, NO_PIPELINES), MemorySink(results))
    run_main(flow, epoch_interval=timedelta(seconds=5), recovery_config=recovery and RecoveryConfig(recovery))
    return [each.item.id for each in results]


@pytest.mark.parametrize("batch_size", [1, 7, 100])
def test_the_engine_keeps_the_order_of_traces(batch_size):
    names = [str(number * 37 % 50) for number in range(50)]
    assert run([span(name) for name in names], steps.Ending(), batch_size=batch_size) == names


def test_a_stop_keeps_a_trace_for_the_next_run_and_the_end_of_the_input_finishes_it(tmp_path):
    init_db_dir(tmp_path, 1)
    assert run([span("a")], steps.Ending(exhausted=lambda: False), tmp_path) == []
    assert run([span("a")], steps.Ending(), tmp_path) == ["a"]  # the source resumes at its end
    assert run([span("a")], steps.Ending(), tmp_path) == []
