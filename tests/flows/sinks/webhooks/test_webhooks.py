"""Webhooks beside a real flow."""

from contextlib import closing

from msgspec.structs import replace

from openworld.flows.runtime import runner
from openworld.schemas.config import RecoveryConfig, WebhooksConfig
from tests.flows.sinks.webhooks.receiver import SECRET, Receiver
from tests.flows.traffic import PROJECTION, stored, traffic, write

LINES = traffic(900)


def run(state, lines, receiver, **settings):
    webhooks = WebhooksConfig(url=receiver.url, secret=SECRET, **settings)
    config = replace(PROJECTION, webhooks=webhooks, recovery=RecoveryConfig(snapshot_seconds=0.02))
    runner.run([write(state.parent / "log.jsonl", lines)], state=state, config=config)


def confirmations(state):
    changes = [event for event in stored(state)["events"] if event["type"] == "gap_status_changed"]
    return {
        each["event_id"] for each in changes if each["new_status"] == "confirmed" and not each["merged_id"]
    }


def test_a_run_in_parts_sends_what_one_run_does(tmp_path, receiver):
    run(tmp_path / "whole", LINES, receiver)
    whole = sorted((alert["type"], alert["id"]) for alert in receiver.alerts())
    assert {id_ for kind, id_ in whole if kind == "gap.confirmed"} == confirmations(tmp_path / "whole")
    assert {kind for kind, _ in whole} == {"gap.confirmed", "gap.escalated"}
    receiver.requests.clear()
    for end in (250, 400, 900):
        run(tmp_path / "parts", LINES[:end], receiver)
    assert sorted((alert["type"], alert["id"]) for alert in receiver.alerts()) == whole


def test_an_endpoint_that_hangs_stalls_nothing_and_the_next_run_delivers(tmp_path, receiver, caplog):
    receiver.answering.clear()
    run(tmp_path / "state", LINES, receiver, drain_seconds=0.2, timeout_seconds=3600)
    assert "for the json webhook wait for the next run" in caplog.text
    with closing(Receiver()) as other:
        run(tmp_path / "state", LINES, other)
        assert {alert["id"] for alert in other.alerts()} >= confirmations(tmp_path / "state") != set()
