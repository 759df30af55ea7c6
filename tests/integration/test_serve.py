"""`openworld serve` as people run it, against real clients."""

import json
import subprocess
import sys
import time
from pathlib import Path

import pytest
from msgspec.structs import replace
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from openworld.flows.runtime import runner
from openworld.flows.state.folder import is_running
from openworld.schemas.config import StoreConfig
from tests.flows.formats.traces.samples import ASK, genai
from tests.flows.traffic import PROJECTION, stored, traffic, write
from tests.integration.served import served, start
from tests.openworld.server.serving import serving
from tests.openworld.server.test_reading import fill

LINES = [line for line in traffic(500) if "broken" not in line]
TOKEN = "0123456789abcdef-test"


def post(server, lines):
    assert server.http.post("/api/outcomes", content="".join(lines)).json()["accepted"] == len(lines)


def test_it_follows_a_file_takes_the_real_exporter_s_traces_and_stops_cleanly(tmp_path):
    variables = {f"OPENWORLD_SERVER_{right}_TOKEN": f"ada:{TOKEN}" for right in ("INTAKE", "TRIAGE")}
    variables["OPENWORLD_TRACES_QUIET_SECONDS"] = "0.2"
    with served(tmp_path, write(tmp_path / "log.jsonl", LINES), variables=variables) as server:
        headers = {"authorization": f"Bearer {TOKEN}"}
        server.http.headers.update(headers)
        server.until(outcome_count=len(LINES), running=True)
        for compression in (Compression.NoCompression, Compression.Gzip):
            exporter = OTLPSpanExporter(f"{server.url}/v1/traces", headers=headers, compression=compression)
            provider = TracerProvider()
            provider.add_span_processor(BatchSpanProcessor(exporter))
            step = provider.get_tracer("test").start_as_current_span
            with pytest.raises(KeyError), step("invoke_agent"), step("chat", attributes=genai(ASK)):
                raise KeyError("slot")
            provider.shutdown()
        server.until(outcome_count=len(LINES) + 2, intake_waiting_count=0)

        gap = server.get("gaps", status="confirmed")["items"][0]
        assert sum(gap["sparkline"]) == len(server.get(f"gaps/{gap['id']}/failures", limit=500)["items"]) > 0
        steps = [
            ("apply", {"solution_id": gap["solutions"][0]["id"][:8]}, "confirmed"),
            ("rename", {"title": "Scans"}, "confirmed"),
            ("snooze", {"failures": 5}, "dismissed"),
            ("reopen", {}, "confirmed"),
            ("resolve", {"release": "2.0"}, "resolved"),
        ]
        for verb, body, status in steps:
            answer = server.http.post(f"/api/gaps/{gap['id'][:8]}/{verb}", json=body)
            assert answer.status_code == 200, answer.text
            gap = answer.json()["gap"]
            assert gap["status"] == status
        assert (gap["title"], gap["resolved_in"]) == ("Scans", "2.0")
        assert server.get("solutions", applied=True)["items"][0]["solution"]["effect"]["failures_before"] > 0
        assert (
            server.http.post(f"/api/gaps/{gap['id']}/merge", json={"other_id": gap["id"]}).status_code == 409
        )
        assert server.stop() == 0
        assert TOKEN not in server.log()
    assert not (tmp_path / "state" / "unfinished").exists()
    traced = [each for each in stored(tmp_path / "state")["outcomes"] if len(each["id"]) == 32]
    assert [(each["text"], each["failed"]) for each in traced] == [(ASK, True)] * 2


def test_acknowledged_outcomes_count_once_through_kills_of_the_server_and_of_the_job(tmp_path):
    without_ids = [json.dumps(json.loads(line) | {"id": None}) + "\n" for line in LINES]
    with served(tmp_path, "--no-job") as server:
        post(server, without_ids[:200])
        server.process.kill()

    # Beside a job that never gets to a snapshot.
    (tmp_path / "empty").mkdir()
    slow = {"OPENWORLD_RECOVERY_SNAPSHOT_SECONDS": "600"}
    with start(tmp_path, "run", tmp_path / "empty", "--follow", variables=slow) as job:
        try:
            with served(tmp_path, "--no-job") as server:
                post(server, without_ids[200:400])
                server.until(outcome_count=400, intake_waiting_count=400)
        finally:
            job.kill()

    # With no job, the server starts one. That one ends when the server is killed.
    with served(tmp_path) as server:
        post(server, without_ids[400:])
        server.until(outcome_count=len(LINES), intake_waiting_count=0, running=True)
        server.process.kill()
    deadline = time.monotonic() + 60
    while is_running(tmp_path / "state"):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    texts = sorted(each["text"] for each in stored(tmp_path / "state")["outcomes"])
    assert texts == sorted(json.loads(line)["text"] for line in LINES)

    with served(tmp_path) as server:
        gap = server.get("gaps")["items"][0]
        answer = server.http.post(f"/api/gaps/{gap['id']}/dismiss").json()
        assert (answer["status"], answer["gap"]["status"]) == ("applied", "dismissed")
        assert not server.get("status")["running"]


def test_a_split_a_merge_and_a_known_mark_take_effect(tmp_path):
    lines = [line.replace("south", "north") for line in LINES[:200]]
    asks = ("today", "tonight", "quickly", "again", "please", "first")
    lines += [
        json.dumps({"text": f"water greenhouse tomato plants {ask}", "context": {"tenant": "north"}}) + "\n"
        for ask in asks
    ]
    with served(tmp_path, write(tmp_path / "log.jsonl", lines)) as server:
        server.until(outcome_count=len(lines))

        def command(path, **body):
            answer = server.http.post(f"/api/{path}", json=body)
            assert (answer.status_code, answer.json().get("status")) == (200, "applied"), answer.text
            return answer.json()["gap"]

        def counts():
            return {gap["id"]: gap["failure_count"] for gap in server.get("gaps")["items"]}

        before = counts()
        whole = max(before, key=before.get)
        rest = command(f"gaps/{whole}/split")
        [part] = counts().keys() - before.keys()
        assert 0 < counts()[part] == before[whole] - rest["failure_count"] < before[whole]

        assert (
            command(f"gaps/{part}/merge", other_id=whole)["id"] == server.get(f"gaps/{part}")["id"] == whole
        )
        assert counts() == before

        [cluster] = [each for each in server.get("clusters")["items"] if "tomato" in each["examples"][0]]
        command(f"clusters/{cluster['id']}/mark-known", reason="we do gardens now")
        assert cluster["id"] not in [each["id"] for each in server.get("clusters")["items"]]
        known = server.get("fingerprints", limit=500)["items"]
        assert any(each["manual"] and "tomato" in each["example"] for each in known)
        assert server.get("triage")["items"][0]["command"]["reason"] == "we do gardens now"


def test_a_job_that_cannot_run_ends_the_server_with_its_cause(tmp_path):
    with served(tmp_path, tmp_path / "missing.jsonl") as server:
        assert server.process.wait(60) != 0
        [line] = server.log().splitlines()
        assert "missing.jsonl" in line


def test_postgres_answers_as_sqlite_does_and_carries_the_intake_to_another_machine(tmp_path, postgres_url):
    config = replace(PROJECTION, store=StoreConfig(url=postgres_url))
    with serving(tmp_path / "web", config) as remote:
        remote.post("/api/outcomes", content="".join([*LINES[:50], '{"text": "a \\u0000 b"}\n', "\0"]))
        summary = runner.run([], state=tmp_path / "job", config=config)
        assert (summary.accepted, summary.rejected) == (51, 1)
        assert remote.get("/api/status").json()["intake_waiting_count"] == 0
        assert not (tmp_path / "web").exists()

        with serving(tmp_path / "local") as local:
            fill(local.store)
            fill(remote.store)
            paths = [f"{name}?context=c0ffee" for name in ("gaps", "clusters", "series", "solutions")]
            paths += [f"gaps/aa11/{name}" for name in ("failures", "series", "history")]
            for path in [*paths, "clusters/cc11/members", "events?stream=feedback&limit=1"]:
                assert (
                    remote.get(f"/api/{path}").json() == local.get(f"/api/{path}").raise_for_status().json()
                )


def test_schemathesis_finds_no_server_error_and_no_answer_outside_the_document(tmp_path):
    with served(tmp_path, write(tmp_path / "log.jsonl", LINES)) as server:
        server.until(outcome_count=len(LINES))
        gap, cluster = server.get("gaps")["items"][0], server.get("clusters")["items"][0]
        (tmp_path / "schemathesis.toml").write_text(
            f'[parameters]\n"path.gap_id" = "{gap["id"]}"\n"path.cluster_id" = "{cluster["id"]}"\n'
        )
        checks = (
            "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
        )
        options = (
            f"--checks {checks} --phases fuzzing --mode all --max-examples 15 --seed 1 --no-color".split()
        )
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/api/openapi.json"]
        done = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr + server.log()
        assert server.get("triage")["total"] > 0
        assert server.stop() == 0
        assert "Traceback" not in server.log()
