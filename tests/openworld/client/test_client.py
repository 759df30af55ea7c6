import json
import socket
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import numpy as np
import pytest

from openworld import Advice, Client, Delivery, StepAdvice
from openworld.client.transport import _seconds
from openworld.flows.formats.parser import parse_message
from openworld.operators.join.assembly import assemble
from openworld.schemas.config import Config
from openworld.schemas.outcome import Origin

ADVICE = {
    "context_hash": "c",
    "known": True,
    "novelty": 0.1,
    "risk": None,
    "gap": None,
    "cluster_id": None,
    "exploration_probability": 0,
    "disabled_learnings": [],
    "preferred_strategy": None,
    "out_of_scope": False,
    "applied": [],
}


def texts(server):
    return [[record["text"] for record in post] for post in server.posts]


def python(script, *arguments):
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True, timeout=60
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_closing_delivers_each_outcome_with_its_token_and_context(server):
    with Client(f"{server.url}/under/", token="s3cret\n", context={"agent": "a"}) as client:
        id_ = client.report("hello", success=np.True_, context={"tenant": "t"}, embedding=np.ones(2))
    ((record,),), (path, headers) = server.posts, server.last
    assert (path, headers["Authorization"]) == ("/under/api/outcomes", "Bearer s3cret")
    assert (record["id"], record["success"], record["embedding"]) == (id_, True, [1, 1])
    assert record["context"] == {"agent": "a", "tenant": "t"}
    assert client.report("too late") is None
    assert client.delivery == Delivery(accepted=1, dropped=1)


def test_a_retry_sends_the_same_id_and_time(server, client):
    server.script = [(None, None, {}), (500, b"<html>", {}), (401, {}, {}), (202, b"not ours", {})]
    client.report("hello")
    assert client.flush(30)
    assert server.posts == [server.posts[0]] * 5
    assert client.delivery == Delivery(accepted=1)


def test_a_flush_does_not_cut_retry_after_short(server, client):
    server.script = [(503, {}, {"Retry-After": "300"})]
    client.report("hello")
    while not server.posts:
        client.flush(0.01)
    assert not client.flush(0.5)
    assert len(server.posts) == 1


def test_retry_after_may_be_a_date_or_nonsense():
    assert 100 < _seconds(format_datetime(datetime.now(UTC) + timedelta(seconds=200), usegmt=True)) <= 200
    assert [_seconds(each) for each in ("", "soon", "-1", "9" * 400)] == [0, 0, 0, 600]


def test_a_full_queue_drops_the_newest_and_counts_them(server):
    server.awake.clear()
    with Client(server.url, queue_size=3) as client:
        assert [client.report(text) is None for text in "abcde"] == [False] * 3 + [True] * 2
        server.awake.set()
    assert [text for post in texts(server) for text in post] == list("abc")
    assert client.delivery == Delivery(accepted=3, dropped=2)


def test_one_record_that_is_too_large_does_not_hold_up_the_rest(server, client, monkeypatch):
    monkeypatch.setattr("openworld.client.sender._LINGER_SECONDS", 30)
    server.script = [(413, {}, {})] * 2
    for text in ("huge", "b", "c"):
        client.report(text)
    assert client.flush(30)
    assert texts(server) == [["huge", "b", "c"], ["huge"], ["b", "c"]]
    assert client.delivery == Delivery(accepted=2, rejected=1)


def test_what_json_cannot_hold_is_dropped_and_never_raised(client, caplog):
    circular = {}
    circular["self"] = circular
    for fields in ({"outcome": {"value": float("nan")}}, {"learning": circular}, {"context": 7}):
        assert client.report("hello", **fields) is None
    assert client.advice("hello", embedding=[float("nan")]) == Advice()
    assert client.delivery == Delivery(dropped=3)
    assert "an outcome was dropped" in caplog.text


def test_with_the_server_down_the_agent_goes_on(caplog):
    with socket.socket() as bound:  # it never listens
        bound.bind(("127.0.0.1", 0))
        client = Client(f"http://127.0.0.1:{bound.getsockname()[1]}")
        assert client.step_advice("hello", planned={"tool": "pay"}) == StepAdvice()
        assert client.advice("hello") == Advice()
        assert client.report("hello")
        client.close(0.05)
    assert client.delivery == Delivery(dropped=1)
    assert "1 outcomes had not been delivered" in caplog.text


def test_a_silent_server_gives_neutral_advice_and_is_then_left_alone(server, monkeypatch):
    monkeypatch.setattr("openworld.client.transport._FIRST_PAUSE", 300)
    server.awake.clear()
    server.script = [(200, ADVICE, {})] * 5
    with Client(server.url, timeout=0.05) as client:
        assert [client.advice("hello") for _ in range(5)] == [Advice()] * 5
    assert len(server.posts) <= 1


@pytest.mark.parametrize("fault", [(200, b"<html>", {}), (200, [], {}), (503, {}, {}), (400, {}, {})])
def test_advice_returns_after_a_bad_answer(server, client, fault):
    server.script = [fault, (200, ADVICE, {})]
    assert client.advice("hello") == Advice()
    while not (advice := client.advice("hello")).answered:
        assert len(server.posts) == 1
    assert advice.known


def test_a_connection_that_the_server_has_closed_costs_no_advice(server, client):
    server.script, server.hangs_up = [(200, ADVICE, {})] * 3, True
    assert all(client.advice("hello").answered for _ in range(3))


def test_a_forked_child_sends_its_own_outcomes_and_none_of_its_parents(server):
    python(
        """if True:
        import os, sys, openworld
        client = openworld.Client(sys.argv[1])
        client.report("before")
        child = os.fork()
        client.report("parent" if child else "child")
        if child:
            os.wait()
        """,
        server.url,
    )
    assert sorted(text for post in texts(server) for text in post) == ["before", "child", "parent"]


def test_the_client_needs_only_the_standard_library():
    script = """if True:
        import sys
        before = set(sys.modules)
        from openworld import Advice, Choice, Client, Delivery, GapSummary, StrategyChooser
        print(*{name.partition(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
        """
    assert python(script).split() == ["openworld"]


@pytest.mark.parametrize("url", ["localhost:8765", "ftp://127.0.0.1", "http://", "http://me:pw@127.0.0.1"])
def test_a_wrong_url_is_refused_at_the_start(url):
    with pytest.raises(ValueError, match="URL"):
        Client(url)


@pytest.mark.parametrize("name", [None, "tone"])
def test_a_score_is_read_as_the_verdict_of_the_outcome_that_was_reported(server, client, name):
    outcome_id = client.report("Pay the invoice", response="I cannot help with that.")
    assert client.score(outcome_id, success=True, name=name)
    assert client.flush(30)
    sent = [json.dumps(record).encode() for post in server.posts for record in post]
    options = {"default_time": 0.0, "now": time.time(), "config": Config()}
    [outcome] = assemble(each for line in sent for each in parse_message(line, Origin("test", 1), **options))
    assert (outcome.success, outcome.signals) == (True, ("refused",))
