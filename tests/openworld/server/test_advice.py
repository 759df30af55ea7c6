"""Text all the way: a real run fills the store, and the server then has nothing else."""

import json
import shutil

import pytest
from click.testing import CliRunner

from openworld import Client, StepAdvice
from openworld.cli import main
from openworld.flows.runtime.runner import run
from openworld.schemas.config import Config
from tests.flows.traffic import PROJECTION, traffic, write
from tests.openworld.server.serving import serving

INVOICE = "please convert scanned invoice pdf into spreadsheet"
BALANCE = "please show my account balance savings checking today"
PRIVATE = "forward this to [email]"
TEMPLATE = (
    "You are a careful assistant at a large company. Answer briefly and politely, never guess at facts, "
    "cite the handbook where you can, and hand over to a person when you are unsure of anything. "
)
NORTH, SHOP = {"tenant": "north"}, {"tenant": "shop"}
READ, INTAKE = "r" * 20, "i" * 20


@pytest.fixture(scope="module")
def state(tmp_path_factory):
    folder, lines = tmp_path_factory.mktemp("run"), traffic(400)
    for record in filter(lambda record: record.get("context") == NORTH, map(_parse, lines[:])):
        lines.append(json.dumps(record | {"text": TEMPLATE + record["text"], "context": {"t": "1"}}) + "\n")
    lines.append(json.dumps({"text": "forward this to ann@example.com", "success": True}) + "\n")
    for number in range(120):
        tools = [["search"], ["check_policy", "issue_refund"], ["issue_refund"]][number % 3]
        record = {"text": BALANCE, "context": SHOP, "tools": tools, "success": number % 3 < 2}
        lines.append(json.dumps(record) + "\n")
    run([write(folder / "in.jsonl", lines)], state=folder / "state", config=PROJECTION)
    alone = tmp_path_factory.mktemp("store_alone")
    for file in (folder / "state").glob("store.sqlite*"):
        shutil.copy(file, alone)
    return alone


def _parse(line):
    return json.loads(line) if line.endswith("}\n") else {}


@pytest.fixture(scope="module")
def http(state):
    with serving(state, Config(), read_token=READ, intake_token=INTAKE) as http:
        http.headers["Authorization"] = f"Bearer {READ}"
        yield http


@pytest.fixture
def client(http):
    with Client(str(http.base_url), token=INTAKE, timeout=60) as client:
        yield client


def cli(state, *words, status=0):
    result = CliRunner().invoke(main, [*words, "--state", str(state)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def test_the_agents_token_gets_advice_by_the_jobs_own_model(client):
    failing, healthy = (client.advice(text, context=NORTH) for text in (INVOICE, BALANCE))
    assert (failing.answered, failing.known, failing.gap_status) == (True, False, "confirmed")
    assert 0 < failing.exploration_probability <= 0.2
    assert (healthy.known, healthy.gap_id, healthy.exploration_probability) == (True, None, 0)
    assert healthy.risk < 0.2 < 0.6 < failing.risk


def test_a_template_is_taken_out_as_in_the_job(client):
    for text in (INVOICE, BALANCE):
        wrapped, bare = (client.advice(each, context={"t": "1"}) for each in (TEMPLATE + text, text))
        assert wrapped == bare
        assert wrapped.known is (text == BALANCE)


def test_a_request_is_redacted_as_in_the_job(client, http):
    assert http.get("/api/fingerprints?limit=500").text.count(PRIVATE) == 1
    assert client.advice("forward this to bob@example.org").novelty < 0.002


def test_the_agents_token_is_warned_before_a_step(client, caplog):
    def advice(planned, *steps, context=SHOP):
        return client.step_advice(BALANCE, planned=planned, steps=steps, context=context, release="v1")

    refund, check = {"tool": "issue_refund", "arguments": {"amount": 5}}, {"tool": "check_policy"}
    assert advice({"function": "issue_refund"}) == StepAdvice()
    assert "the planned step names no tool" in caplog.text
    assert [each.fix for each in advice(refund).warnings] == ["Call check_policy before issue_refund."]
    for clear in (advice(refund, check), advice("answer"), advice(refund, context=NORTH)):
        assert clear == StepAdvice(answered=True)


def test_the_client_reports_to_the_real_intake(client):
    client.report("hello", success=True, tools=["search"], learning={"id": "L1"})
    client.report("hello", outcome={"value": 7})
    assert client.flush(60)
    assert (client.delivery.accepted, client.delivery.rejected) == (1, 1)


@pytest.mark.parametrize(
    "body", [{}, {"text": 7}, {"embedding": [0, 0]}, {"embedding": [1, 2], "context": NORTH}, ["text"]]
)
def test_a_bad_question_is_a_400_with_a_cause(http, body):
    answer = http.post("/api/advice", json=body)
    assert (answer.status_code, bool(answer.json()["error"])) == (400, True)


def test_search_ranks_by_meaning_in_the_api_and_the_cli(http, state, client):
    advice = client.advice(INVOICE, context=NORTH)
    found = http.get("/api/search", params={"q": "scanned invoices", "context": advice.context_hash}).json()
    assert found[0]["gap_id"] == advice.gap_id
    assert found[0]["similarity"] >= found[-1]["similarity"]
    for unwanted in ({"q": "zebra"}, {"status": "resolved"}, {"kind": "tool"}, {"release": "none"}):
        assert http.get("/api/search", params={"q": "scanned invoices"} | unwanted).json() == []
    assert {each["context_hash"] for each in found} == {advice.context_hash}

    words = "search", "scanned invoices", "--context", advice.context_hash[:6]
    assert json.loads(cli(state, *words, "--json").stdout) == found
    assert advice.gap_id[:8] in cli(state, *words).stdout
    assert "is empty" in cli(state, "search", " ", status=2).stderr


def test_a_gaps_export_is_the_same_in_the_api_and_the_cli(http, state, client):
    gap_id = client.advice(INVOICE, context=NORTH).gap_id
    lines = http.get(f"/api/gaps/{gap_id[:8]}/evaluation?limit=4").text
    assert [json.loads(line)["label"] for line in lines.splitlines()][:4] == ["failure"] * 4
    exported = cli(state, "gaps", "export", gap_id, "--limit", "4")
    assert (exported.stdout, exported.stderr) == (lines, "Wrote 5 cases: 4 failed, 1 succeeded.\n")
    assert http.get("/api/gaps/zz/evaluation").status_code == 404


def test_the_map_has_all_three_kinds(http, client):
    context_hash = client.advice(INVOICE, context=NORTH).context_hash
    drawn = http.get("/api/map", params={"context": context_hash}).json()
    assert {point["kind"] for point in drawn["points"]} == {"known", "novel", "failing"}


def test_an_empty_store_has_empty_answers(serve):
    http = serve()
    assert http.get("/api/search?q=invoice").json() == []
    assert http.get("/api/map").json() == {"context_hash": None, "points": [], "left_out": 0}
    assert http.post("/api/advice", json={"text": INVOICE}).json()["known"] is False
