import json

import pytest

from tests.flows.formats.traces.samples import (
    ASK,
    START,
    failing_by,
    langfuse,
    langfuse_score,
    only,
    otlp,
    read,
    records,
    said,
    span,
)


def test_a_trace_from_the_api_is_one_outcome():
    outcome = only(langfuse())
    assert (outcome.id, outcome.time, outcome.text, outcome.tools) == ("t1", START, ASK, ("reschedule",))
    assert (outcome.session_id, outcome.user_id, outcome.release) == ("s1", "u1", "3.1")
    assert (outcome.url, outcome.context) == ("/project/p/traces/t1", {"environment": "production"})


def test_a_download_has_json_inside_json_and_its_observations_twice():
    trace = langfuse(input=json.dumps(json.dumps({"args": [], "kwargs": {"question": ASK}})))
    outcome = only({"trace": trace, "observations": trace["observations"]})
    assert (outcome.text, outcome.tools) == (ASK, ("reschedule",))


def test_a_page_of_traces_has_only_the_ids_of_their_parts():
    page = {"data": [langfuse(id=name, observations=["o1"], scores=["s1"]) for name in "ab"], "meta": {}}
    assert [(outcome.id, outcome.text) for outcome in read(page)] == [("a", ASK), ("b", ASK)]


def test_the_rows_of_a_storage_export_are_joined():
    time = "2025-10-09 08:53:20.000000"
    step = {"id": "o1", "trace_id": "t1", "type": "TOOL", "name": "reschedule", "start_time": time}
    outcome = only(
        step | {"parent_observation_id": "o0", "level": "ERROR", "status_message": "no slot"},
        {"id": "s", "trace_id": "t1", "name": "user-feedback", "value": "1", "data_type": "BOOLEAN"},
        {
            "id": "t1",
            "timestamp": time,
            "project_id": "p",
            "tags": [],
            "input": json.dumps(ASK),
            "user_id": "u1",
        },
    )
    assert (outcome.text, outcome.user_id, outcome.time) == (ASK, "u1", START)
    assert (outcome.success, outcome.error, outcome.tools) == (True, "no slot", ("reschedule",))


def test_a_bare_argument_gives_way_to_the_users_message():
    assert only(langfuse(input={"args": ["delivery"]})).text == f"Use the notes to answer: {ASK}"


@pytest.mark.parametrize(
    ("scores", "success"),
    [
        ([langfuse_score("is_question", 0), langfuse_score("latency", 0.2)], None),
        ([langfuse_score("helpfulness", 0.9), langfuse_score("hallucination", 0.1)], True),
        ([langfuse_score("correctness", 0.2), langfuse_score("helpfulness", 0.9)], False),
        ([langfuse_score("review", 0, dataType="CATEGORICAL", stringValue="correct")], True),
        ([langfuse_score("quality", 0, dataType="CATEGORICAL", stringValue="unsure")], None),
        (
            [
                langfuse_score("quality", 1, timestamp="2025-11"),
                langfuse_score("quality", 0, timestamp="2025"),
            ],
            True,
        ),
    ],
)
def test_scores_that_are_verdicts_decide(scores, success):
    assert only(langfuse(scores=scores)).success is success


def test_the_settings_name_the_score_that_decides():
    trace = langfuse(scores=[langfuse_score("stars", 2), langfuse_score("helpfulness", 0.9)])
    assert only(trace, config=failing_by(score="stars", threshold=3)).success is False


def test_the_interfaces_export_has_a_column_per_score():
    assert only(langfuse(correctness=[0])).success is False


def observation(**fields):
    step = {"id": "o1", "traceId": "t1", "type": "AGENT", "startTime": "2025-10-09T08:53:20Z"}
    return step | {"input": ASK, **fields}


def third_api_score(value, kind, subject=None, **fields):
    subject = subject or {"kind": "trace", "id": "t1"}
    return {"id": "s", "name": "correctness", "value": value, "dataType": kind, "subject": subject, **fields}


@pytest.mark.parametrize(
    ("score", "success"),
    [
        (third_api_score(0.9, "NUMERIC"), True),
        (third_api_score(False, "BOOLEAN", {"kind": "observation", "id": "o1", "traceId": "t1"}), False),
        (third_api_score("fail", "CATEGORICAL"), False),
        (third_api_score("wrong", "TEXT"), None),
        (langfuse_score("correctness", 0, dataType="TEXT", stringValue="Quick and clear"), None),
        (langfuse_score("correctness", 0, dataType="CORRECTION", stringValue="Say Friday"), None),
        (langfuse_score("correctness", 0, dataType="CATEGORICAL"), None),
        (langfuse_score("correctness", "0", dataType="CATEGORICAL", stringValue=None), None),
    ],
)
def test_a_score_is_read_by_its_type(score, success):
    assert only(observation(), {"data": [score], "meta": {}}).success is success


def test_a_score_that_was_fetched_without_its_subject_says_how_to_get_it():
    assert (
        "fields=subject" in only({"id": "s", "name": "correctness", "value": 0, "dataType": "NUMERIC"}).cause
    )


def test_the_newest_score_of_a_page_counts_and_each_step_has_its_own():
    old, new = (third_api_score(n, "NUMERIC", updatedAt=f"2025-10-09T09:0{n}:00Z") for n in (0, 1))
    assert only(observation(), {"data": [new, old]}).success is True
    assert only(observation(correctness=[0]), observation(id="o2", correctness=[1])).success is False
    assert only(observation(toolCallNames=["fail"])).success is None


@pytest.mark.parametrize("mark", [{"isRootObservation": True}, {"is_root_observation": "true"}])
def test_a_marked_root_may_have_a_parent(mark):
    [root] = records(observation(parentObservationId="elsewhere", **mark))
    assert root.root


def test_an_empty_page_and_a_manifest_hold_nothing():
    manifest = {"version": 1, "projectId": "p", "exportSource": "OBSERVATIONS_V2", "files": [{"key": "a"}]}
    assert records({"data": [], "meta": {"limit": 50}}, manifest) == []


@pytest.mark.parametrize(
    "given",
    [
        "@@@langfuseMedia:type=audio/wav|id=a1|source=bytes@@@",
        said("redacted-by-litellm"),
        "<fully masked due to failed mask function>",
        "[REDACTED]",
    ],
)
def test_a_placeholder_is_no_request_and_no_response(given):
    outcome = only(langfuse(input=given, output=given, observations=[observation()]))
    assert (outcome.text, outcome.response) == (ASK, None)


def test_a_media_token_is_taken_out_of_a_request():
    assert only(langfuse(input=f"{ASK} @@@langfuseMedia:type=image/png|id=a1|source=bytes@@@")).text == ASK


def test_the_sdk_s_own_attributes_are_read_over_otlp():
    given = {"langfuse.environment": "staging", "langfuse.internal.is_app_root": True}
    level = {"langfuse.observation.level": "ERROR", "langfuse.observation.status_message": "no slot"}
    agent = span(2, given | level | {"langfuse.observation.type": "agent", "langfuse.observation.input": ASK})
    [root] = records(otlp(agent))
    assert (root.root, root.context, root.error) == (True, {"environment": "staging"}, "no slot")
