"""Runs with no verdict, from a file to the store."""

import json
from contextlib import closing

import pytest
from msgspec.structs import replace

from openworld.flows.runtime.runner import run
from openworld.flows.store import open_store
from openworld.schemas.config import FailureConfig, PrivacyConfig
from tests.flows.formats.traces.samples import ASK, START, genai, langfuse, otlp, read, said, span
from tests.flows.traffic import PROJECTION, stored, write

CALL = {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "move", "arguments": "{}"}}]}
DOWN, UP = ({"role": "tool", "tool_call_id": "c", "content": text} for text in ("Error: 503", "moved"))
DONE, SORRY = ({"role": "assistant", "content": text} for text in ("Done.", "Sorry."))
RETRIED, STUCK = [*said(ASK), CALL, DOWN, CALL, UP, DONE], [*said(ASK), CALL, DOWN, SORRY]


def call(number, prompt, answer, session="s"):
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.input.messages": json.dumps(prompt),
        "gen_ai.output.messages": json.dumps([answer]),
        **({"session.id": session} if session else {}),
    }
    start = str((START + number) * 10**9)
    return otlp(span(1, attributes, trace=f"{number:032x}", startTimeUnixNano=start))


def dialogue(*texts, history=True, session="s", first=1):
    """Return a trace for each of the person's turns."""
    turns = said(*texts)
    return [
        call(first + n, turns[0 if history else n : n + 1], turns[n + 1], session)
        for n in range(0, len(turns), 2)
    ]


def outcomes(folder, documents, config=PROJECTION):
    source = write(folder / "runs.jsonl", [json.dumps(each) + "\n" for each in documents])
    run([source], state=folder / "state", config=config)
    rows = stored(folder / "state")["outcomes"]
    return [(row["failed"], row["verdict_source"], row["signals"]) for row in rows]


@pytest.mark.parametrize(
    ("settings", "retried", "stuck"),
    [
        ({}, None, "inferred"),
        ({"error_status": "any"}, "given", "given"),
        ({"error_status": "root"}, None, None),
        ({"error_status": "none"}, None, None),
        ({"infer": False}, None, "given"),
    ],
)
def test_which_errors_fail_a_run(tmp_path, settings, retried, stuck):
    config = replace(PROJECTION, failure=FailureConfig(**settings))
    found = outcomes(tmp_path, [{"messages": RETRIED}, {"messages": STUCK}], config)
    assert [source for _, source, _ in found] == [retried, stuck]


def test_a_late_verdict_wins_and_the_signals_stay_even_if_no_content_is_kept(tmp_path):
    refusal = {"text": ASK, "response": "I cannot help with that."}
    records = [refusal | {"id": "a"}, refusal | {"id": "b"}, {"id": "b", "success": True}, {"text": ASK}]
    records += dialogue(ASK, "I cannot help with that.")
    found = outcomes(tmp_path, records, replace(PROJECTION, privacy=PrivacyConfig(keep_content=False)))
    inferred = True, "inferred", ["refused"]
    assert found == [inferred, (False, "given", ["refused"]), (None, None, []), inferred]


def test_a_complaint_in_the_next_trace_fails_the_run_before_it_and_takes_its_scores_there(tmp_path):
    traces = dialogue(ASK, "Try the app.", "This is useless, let me talk to a human", "One moment.")
    assert outcomes(tmp_path, traces) == [(True, "inferred", ["user_frustrated"])]
    score = {"trace_id": f"{3:032x}", "success": False}
    assert outcomes(tmp_path, [*traces, score]) == [(True, "given", ["user_frustrated"])]


@pytest.mark.parametrize("history", [True, False])
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("turn", "expected"),
    [
        ("Thanks a lot!", [()]),
        ("That's not helpful.", [("user_frustrated",)]),
        (ASK, [("user_frustrated",), ()]),
        ("What does express delivery cost?", [(), ()]),
    ],
)
def test_what_the_next_turn_does(turn, expected, order, history):
    traces = dialogue(ASK, "Try the app.", turn, "Of course.", history=history)
    assert [each.signals for each in read(*traces[::order])] == expected


def test_a_model_call_that_goes_on_with_the_work_is_not_asking_again():
    first = call(1, said(ASK), CALL | {"content": "Let me look."})
    assert [each.signals for each in read(first, call(2, [*said(ASK), CALL, UP], DONE))] == [(), ()]


@pytest.mark.parametrize(("history", "linked"), [(True, True), (False, True), (True, False)])
def test_a_correction_over_several_traces_makes_a_pattern(tmp_path, history, linked):
    texts = "How far is the depot?", "3 miles.", "No, use metric units", "5 km.", "Thanks!", "Welcome."
    traces = [
        trace
        for n in range(1, 4)
        for trace in dialogue(*texts, history=history, session=linked and f"s{n}", first=10 * n)
    ]
    outcomes(tmp_path, traces)
    with closing(open_store(PROJECTION.store, tmp_path / "state", create=False)) as store:
        with store.reading() as reader:
            [pattern] = reader.patterns.listed()
        assert "use metric units" in pattern.title
        assert pattern.session_count == 3


def test_a_pause_is_no_error_and_a_tools_error_in_a_prompt_is_one():
    pause = span(2, status={"code": 2, "message": "GraphInterrupt((Interrupt(value='Approve?'),))"})
    [paused] = read(otlp(span(1, {"input.value": ASK}), pause))
    [stuck] = read(call(1, STUCK[:-1], SORRY))
    assert (paused.error, paused.signals) == (None, None)
    assert (stuck.error, stuck.signals) == ("Error: 503", ("unrecovered_error",))


def test_a_tools_own_records_are_no_request():
    own = ["<command-name>/theme</command-name>", "<local-command-stdout>Dark now</local-command-stdout>"]
    messages = [{"role": "user", "content": text} for text in (*own, "Why is <b>Save</b> bold?")]
    assert read({"messages": messages})[0].text == "Why is <b>Save</b> bold?"


@pytest.mark.parametrize(("session", "errors"), [("t1", ["Too long", None]), ("s1", ["Too long"])])
def test_a_session_that_shares_one_trace_id_is_an_outcome_for_each_request(session, errors):
    step = {"traceId": "t1", "type": "GENERATION", "parentObservationId": None}
    failed = {"level": "ERROR", "statusMessage": "Too long", "startTime": "2025-10-09T08:53:21Z"}
    steps = [
        step | failed | {"id": "o1", "input": said("Transcribe the meeting")},
        step | {"id": "o2", "input": said(ASK), "startTime": "2025-10-09T08:53:40Z"},
    ]
    assert [each.error for each in read(langfuse(sessionId=session, observations=steps))] == errors


@pytest.mark.parametrize("keep_content", [True, False])
@pytest.mark.parametrize("thinking", ["", f"<think>{'Hmm. ' * 1_000}</think>"], ids=["plain", "thinking"])
def test_a_models_refusal_is_seen_however_little_of_it_is_kept(tmp_path, keep_content, thinking):
    answer = {"role": "assistant", "content": f"{thinking}I cannot help with that."}
    model = genai(ASK) | {"gen_ai.output.messages": json.dumps([answer])}
    config = replace(PROJECTION, privacy=PrivacyConfig(keep_content=keep_content))
    assert outcomes(tmp_path, [otlp(span(1), span(2, model))], config) == [(True, "inferred", ["refused"])]
