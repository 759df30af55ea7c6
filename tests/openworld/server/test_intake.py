import gzip
import json
import zlib

import pytest
from backports import zstd
from google.rpc.status_pb2 import Status
from msgspec.structs import replace
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from openworld.flows.privacy.posted_records import BatchCodec
from openworld.flows.runtime import runner
from openworld.flows.store.queues.inbox import Inbox
from openworld.schemas.config import PrivacyConfig
from openworld.schemas.errors import OpenworldError
from tests.flows.traffic import PROJECTION, stored, traffic, write
from tests.openworld.server.serving import serving

ONE, TWO = '{"text": "track my parcel"}', '{"text": "book a room"}'
PROTOBUF = {"Content-Type": "application/x-protobuf"}


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("state"), body_bytes=200_000) as client:
        yield client


def run(api, *sources, config=PROJECTION):
    return runner.run(sources, state=api.state, config=config)


def waiting(api):
    inbox = api.store.inbox
    return [
        record for each in inbox.after(0, 10**6) for record in BatchCodec(PrivacyConfig()).decode(each.body)
    ]


def span(trace_id, text):
    attributes = [{"key": "input.value", "value": {"stringValue": text}}]
    fields = {"traceId": trace_id, "spanId": "ab" * 8, "name": "agent", "attributes": attributes}
    return fields | {"startTimeUnixNano": "1700000000000000000"}


@pytest.mark.parametrize(
    ("body", "encoding", "accepted"),
    [
        (ONE.encode(), "", 1),
        (json.dumps(json.loads(ONE), indent=2).encode(), "", 1),
        (f"[{ONE}, {TWO}]".encode(), "", 2),
        (f"\ufeff{ONE}\r\n\r\n{TWO}".encode(), "", 2),
        (gzip.compress(f"{ONE}\n{TWO}\n".encode(), mtime=0), "gzip", 2),
        (gzip.compress(ONE.encode(), mtime=0), "", 1),
        (zlib.compress(ONE.encode()), "deflate", 1),
        (b"[]", "", 0),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_object_an_array_and_lines_are_in_the_inbox_when_the_answer_comes(api, body, encoding, accepted):
    before = len(waiting(api))
    answer = api.post("/api/outcomes", content=body, headers={"Content-Encoding": encoding})
    assert (answer.status_code, answer.json()) == (202, {"accepted": accepted, "rejected": 0, "rejects": []})
    assert [each.text for each in waiting(api)[before:]] == ["track my parcel", "book a room"][:accepted]


@pytest.mark.parametrize("body", [f'{ONE}\n{{"text": " "}}\n{TWO}', f'[{ONE}, {{"text": " "}}, {TWO}]'])
def test_a_bad_record_is_named_and_its_neighbours_are_taken(api, body):
    rejects = [{"position": 2, "cause": "text is empty"}]
    assert api.post("/api/outcomes", content=body).json() == {
        "accepted": 2,
        "rejected": 1,
        "rejects": rejects,
    }


def test_a_request_with_nothing_usable_is_an_error(api):
    answer = api.post("/api/outcomes", json={"text": "hello", "time": "soon"})
    assert answer.status_code == 422
    assert "time" in answer.json()["error"]


@pytest.mark.parametrize(
    ("body", "encoding", "status", "cause"),
    [
        (b" " * 200_001, "", 413, "server.body_bytes"),
        (iter([b" " * 150_000] * 2), "", 413, "server.body_bytes"),
        (gzip.compress(b" " * 5_000_000), "gzip", 413, "server.body_bytes"),
        (zlib.compress(b" " * 5_000_000), "deflate", 413, "server.body_bytes"),
        (b"{}\n" * 10_001, "", 413, "10,000 records"),
        (gzip.compress(gzip.compress(ONE.encode())), "gzip", 400, "twice"),
        (gzip.compress(ONE.encode())[:-9], "gzip", 400, "cut short"),
        (ONE.encode(), "gzip", 400, "damaged"),
        (ONE.encode(), "br", 415, "use gzip"),
        (b" \n", "", 400, "empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_body_past_the_limits_is_refused_whole(api, body, encoding, status, cause):
    before = api.store.inbox.backlog()
    answer = api.post("/api/outcomes", content=body, headers={"Content-Encoding": encoding})
    assert answer.status_code == status
    assert cause in answer.json()["error"]
    assert api.store.inbox.backlog() == before


def test_posted_outcomes_give_what_their_file_gives_and_a_retry_adds_nothing(serve, tmp_path):
    api, lines = serve(), [line for line in traffic(150) if "broken" not in line]
    for part in (lines[:100], lines[50:100], lines[100:]):
        api.post("/api/outcomes", content="".join(part)).raise_for_status()
    assert (run(api).accepted, run(api).accepted) == (len(lines), 0)
    assert api.get("/api/status").json()["intake_waiting_count"] == 0
    assert waiting(api) == []
    runner.run([write(tmp_path / "log.jsonl", lines)], state=tmp_path / "filed", config=PROJECTION)
    assert stored(api.state) == stored(tmp_path / "filed")


def test_records_without_ids_repeat_only_under_one_idempotency_key(serve):
    api = serve()
    for headers in ({}, {}, {"Idempotency-Key": "k"}, {"Idempotency-Key": "k"}):
        api.post("/api/outcomes", content=f"{ONE}\n{ONE}", headers=headers)
    summary = run(api)
    assert (summary.accepted, summary.repeated) == (6, 2)


def test_a_full_inbox_pushes_back_until_a_run_has_read_it(serve):
    api = serve(backlog_records=2)
    assert api.post("/api/outcomes", content=f"{ONE}\n{TWO}").status_code == 202
    for answer in (api.post("/api/outcomes", content=ONE), api.post("/v1/traces", json={})):
        assert (answer.status_code, answer.headers["retry-after"]) == (503, "5")
        assert "server.backlog_records" in answer.text
    run(api)
    assert api.post("/api/outcomes", content=ONE).status_code == 202
    assert run(api).accepted == 1


def test_what_the_store_did_not_take_is_not_acknowledged(api, monkeypatch):
    def fail(*_):
        raise OpenworldError("the disk is full")

    monkeypatch.setattr(Inbox, "add", fail)
    answer = api.post("/api/outcomes", content=ONE)
    assert (answer.status_code, answer.json()) == (503, {"error": "the disk is full"})


def test_nothing_reaches_the_disk_unredacted_and_the_job_s_own_patterns_apply_too(serve):
    api, text = serve(), "mail ada@example.com about ORD-1234"
    api.post(
        "/api/outcomes", json=[{"text": text, "user_id": "ada@example.com"}, {"text": text, "time": "x"}]
    )
    api.post("/v1/traces", json={"resourceSpans": [{"scopeSpans": [{"spans": [span("cd" * 16, text)]}]}]})
    written = b"".join(file.read_bytes() for file in api.state.iterdir())
    assert b"ORD-1234" in written
    assert b"ada@example.com" not in written
    run(api, config=replace(PROJECTION, privacy=PrivacyConfig(patterns=(r"ORD-\d+",))))
    assert [each["text"] for each in stored(api.state)["outcomes"]] == ["mail [email] about [redacted]"] * 2


def test_forgetting_a_user_takes_their_waiting_records(serve):
    api = serve()
    theirs = {"text": "my own secret", "user_id": "ada@example.com"}
    api.post("/api/outcomes", json=[theirs, theirs | {"time": "x"}, {"text": "stays", "user_id": "bob"}])
    assert api.post("/api/forget", json={"user_id": "ada@example.com"}).status_code == 202
    assert [each.text for each in waiting(api)] == ["stays"]


def test_the_collectors_file_of_messages_may_be_posted(serve):
    api, traces = serve(), TracesData()
    traces.resource_spans.add().scope_spans.add().spans.add(
        trace_id=b"t" * 16, span_id=b"s" * 8, start_time_unix_nano=1_741_944_600 * 10**9
    )
    framed = traces.ByteSize().to_bytes(4) + traces.SerializeToString()
    assert api.post("/v1/traces", content=framed * 2, headers=PROTOBUF).status_code == 200
    assert [each.trace_id for each in waiting(api)] == ["74" * 16] * 2


def test_otlp_answers_in_the_encoding_of_the_request(api):
    spans = [span("cd" * 16, "track my parcel"), span("", "no trace id")]
    partly = api.post("/v1/traces", json={"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]})
    assert (partly.status_code, partly.json()["partialSuccess"]["rejectedSpans"]) == (200, "1")
    for empty in ({}, {"resourceSpans": []}):
        assert api.post("/v1/traces", json=empty).json() == {}
    empty = api.post("/v1/traces", headers=PROTOBUF)
    assert (empty.status_code, empty.content, empty.headers["content-type"]) == (200, b"", *PROTOBUF.values())

    damaged = api.post("/v1/traces", content=b"\x0a\xff", headers=PROTOBUF)
    assert damaged.status_code == 400
    assert "not OTLP protobuf" in Status.FromString(damaged.content).message
    assert "resourceSpans" in api.post("/v1/traces", json={"text": "hello"}).json()["message"]
    assert api.post("/v1/traces", content=b"{}", headers={"Content-Type": "text/plain"}).status_code == 415


def test_a_model_s_logged_messages_join_their_span_and_other_logs_are_passed_over(serve):
    api, logs = serve(), LogsData()
    records = logs.resource_logs.add().scope_logs.add().log_records
    records.add(time_unix_nano=17 * 10**17).body.string_value = "cache warmed"
    assert api.post("/v1/logs", content=logs.SerializeToString(), headers=PROTOBUF).status_code == 200
    assert waiting(api) == []
    said = records.add(time_unix_nano=17 * 10**17, trace_id=b"\xcd" * 16, event_name="gen_ai.user.message")
    said.body.kvlist_value.values.add(key="content").value.string_value = "track my parcel"
    records.add(time_unix_nano=17 * 10**17, event_name="gen_ai.choice")
    answer = api.post("/v1/logs", content=logs.SerializeToString(), headers=PROTOBUF)
    assert ExportLogsServiceResponse.FromString(answer.content).partial_success.rejected_log_records == 1
    api.post("/v1/traces", json={"resourceSpans": [{"scopeSpans": [{"spans": [span("cd" * 16, "")]}]}]})
    run(api)
    assert [each["text"] for each in stored(api.state)["outcomes"]] == ["track my parcel"]


def test_a_default_batch_of_long_prompts_is_taken(serve):
    spans = [span(f"{n + 1:032x}", "track my parcel" + " " * 40_000) for n in range(512)]
    body = zstd.compress(json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}).encode())
    api, headers = serve(), {"Content-Type": "application/json", "Content-Encoding": "zstd"}
    assert api.post("/v1/traces", content=body, headers=headers).json() == {}
    assert len(waiting(api)) == 512


def test_too_many_spans_are_refused_unread_and_an_exporter_s_loss_is_listed(serve, monkeypatch):
    monkeypatch.setattr("openworld.flows.formats.traces.otlp.read_span", None)
    api, body = serve(), {"resourceSpans": [{"scopeSpans": [{"spans": [{}] * 10_001}]}]}
    assert [api.post(path, json=body).status_code for path in ("/api/outcomes", "/v1/traces")] == [413, 413]
    [lost] = api.get("/api/rejects").json()["items"]
    assert "/v1/traces was refused: there are over 10,000 records" in lost["cause"]


def test_what_is_neither_an_outcome_nor_a_reject_is_counted_as_waiting(serve):
    def counts():
        status = api.get("/api/status").json()
        return status["intake_waiting_count"], status["waiting_score_count"], status["reject_count"]

    api = serve()
    api.post("/api/outcomes", json=[{"id": "r1", "success": False}, {"text": " "}])
    assert counts() == (2, 0, 1)
    run(api)
    assert counts() == (0, 1, 1)
    api.post("/api/outcomes", json={"id": "r1", "text": "track my parcel"})
    run(api)
    assert counts() == (0, 0, 1)


def test_one_star_is_no_success_once_another_request_has_shown_more(tmp_path):
    with serving(tmp_path) as api:
        for stars in (4, 1):
            assert api.post("/api/outcomes", json={"text": "book a room", "score": stars}).is_success
        assert [outcome.success for outcome in waiting(api)] == [None, None]
