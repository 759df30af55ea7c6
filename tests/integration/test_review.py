"""The review on PostgreSQL, and by keyboard in real Chromium."""

import json
from contextlib import closing

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from openworld.flows.queries.review import estimated_failure_rate, to_review
from openworld.flows.runtime import runner
from openworld.flows.store import open_store
from openworld.schemas.config import StoreConfig
from tests.flows.traffic import PROJECTION, write
from tests.integration import dashboard
from tests.integration.dashboard import inaccessible, visit

browser, page, server = dashboard.browser, dashboard.page, dashboard.server


@pytest.fixture(scope="module")
def agent(server):
    return dashboard.Agent(server)


def test_runs_are_judged_by_keyboard_and_an_answer_can_be_taken_back(page, server, agent):
    agent.report("review", "<img src=x onerror=alert(1)> renew my visa", 12, healthy=0, response="Done.")
    visit(page, "/gaps")
    expect(page.locator(".notice")).to_contain_text("No run has a verdict, so wrong answers cannot be seen")
    visit(page, "/review")
    expect(page.get_by_text("Not known")).to_be_visible()
    expect(page.get_by_text("<img src=x")).to_be_visible()
    assert not inaccessible(page)
    for key, following in zip("ybnsnnyyyyyyy", [2, 1, *range(2, 13)], strict=True):
        page.keyboard.press(key)
        expect(page.get_by_text(f"Run {following}.")).to_be_visible()
    expect(page.get_by_text("95% interval")).to_be_visible()
    page.keyboard.press("y")
    expect(page.get_by_text("You have judged 11 runs")).to_be_visible()
    server.until(failure_count=3, success_count=8)
    assert len(server.http.post("/api/review", json={}).json()["items"]) == 1


def test_postgres_gives_the_queue_the_rate_and_the_probabilities(postgres_url, tmp_path):
    config, state = replace(PROJECTION, store=StoreConfig(url=postgres_url)), tmp_path / "state"

    def read(name, records):
        source = write(tmp_path / name, [json.dumps(each) + "\n" for each in records])
        runner.run([source], state=state, config=config)

    tools = ["refund", "track", "track", "track"]
    read(
        "runs.jsonl",
        [{"id": n, "text": f"help {n}", "tools": [tools[n % 4]], "response": "OK"} for n in range(80)],
    )
    with closing(open_store(config.store, state, create=False)) as store:
        keys = to_review(store, config, 60)
        with store.reading() as reader:
            asked = reader.finder.at(keys)
        read("scores.jsonl", [{"outcome_id": run.id, "success": run.tools == ("track",)} for run in asked])
        with store.reading() as reader:
            estimate, runs = estimated_failure_rate(reader, config), list(reader.outcomes())
    assert 0.1 < estimate.low < estimate.rate < estimate.high < 0.4
    unjudged = [run for run in runs if run.failed is None]
    assert len(unjudged) == 20
    assert all((run.failure_probability > 0.5) == (run.tools == ("refund",)) for run in unjudged)
