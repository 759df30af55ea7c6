"""From a figure to its runs and on to a verdict, in real Chromium and on both stores."""

import json
import os
import random
import shlex
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.integration import dashboard
from tests.integration.dashboard import (
    HEALTHY,
    START,
    button,
    card,
    confirm,
    inaccessible,
    overflowing,
    visit,
)
from tests.integration.served import served

browser, page = dashboard.browser, dashboard.page
REFUND = "refund my cancelled ticket"


@pytest.fixture
def agent():
    """The tests post their own outcomes."""


@pytest.fixture
def server(request, tmp_path):
    is_postgres = getattr(request, "param", None) == "postgres"
    variables = {"OPENWORLD_STORE_URL": request.getfixturevalue("postgres_url")} if is_postgres else {}
    with served(tmp_path, variables=variables) as server:
        yield server


def traffic():
    """From release 2 on, half of the refunds skip the check of the policy, and fail."""
    chance = random.Random(1)
    for number in range(480):
        is_refund, release = number % 2, 1 + number // 160
        skips = is_refund and release > 1 and chance.random() < 0.5
        tools = (
            ["find", *["check_policy"] * (not skips), "issue_refund"]
            if is_refund
            else ["find", f"tool{number % 7}"]
        )
        steps = [{"tool": tool, "result": "ok"} for tool in tools]
        yield {
            "id": f"r{number}.",
            "time": START + 60 * number,
            "text": f"{REFUND if is_refund else chance.choice(HEALTHY)} {number}",
            "session_id": f"s{number // 2}",
            "user_id": "ann" if number == 0 else "joanna",
            "release": f"v{min(release, 2)}",
            "success": not skips and number not in (10, 20),
            "steps": [{"tool": "lookup", "error": f"HTTP 503 ({number})"}] * (number in (10, 20)) + steps,
        }


def follow(page, link):
    """Follow a count, and expect that many runs."""
    count = next(word for word in link.inner_text().split() if word.isdigit())
    link.click()
    expect(page.locator(".chips strong")).to_have_text(f"{count} runs")


@pytest.mark.parametrize("server", ["sqlite", "postgres"], indirect=True)
def test_a_count_leads_to_its_runs_and_a_run_takes_a_verdict(page, server):
    server.http.post("/api/outcomes", json=list(traffic()))
    server.until(outcome_count=480)
    [gap] = server.get("gaps", status="confirmed")["items"]

    visit(page, "/gaps")
    expect(card(page, "How much is explained?")).to_contain_text("HTTP 503")
    follow(page, page.get_by_role("link", name="See the other"))
    visit(page, "/releases")
    follow(page, card(page, "Worse").locator("td").nth(2).get_by_role("link"))
    visit(page, f"/gaps/{gap['id']}")
    parting = page.locator(".aligned").first.locator("tr.marked").last
    expect(parting.locator("td")).to_contain_text(["No call", "check_policy"])
    follow(page, card(page, "Details").get_by_role("link").first)
    assert inaccessible(page) + overflowing(page) == []

    page.locator("[data-row]").first.click()
    expect(page.locator(".transcript .marked")).to_contain_text("issue_refund")
    expect(card(page, "This session").get_by_role("row")).to_have_count(3)
    button(page, "Mark succeeded").click()
    confirm(page, "Mark succeeded", Reason="It was allowed")
    expect(page.locator(".verdict")).to_contain_text("reviewed it, and marked it as a success")
    assert server.get(f"gaps/{gap['id']}")["failure_count"] == gap["failure_count"] - 1
    assert inaccessible(page) + overflowing(page) == []
    button(page, "Undo verdict").click()
    confirm(page, "Undo verdict")
    expect(page.locator(".verdict")).to_have_text("It was reported as a failure.")

    visit(page, "/review")
    expect(page.locator(".stats")).to_contain_text("Every run has a verdict")
    unscored = next(each for each in traffic() if not each["success"] and each["release"] == "v2")
    server.http.post(
        "/api/outcomes", json=unscored | {"id": "new", "success": None, "time": START + 60 * 480}
    )
    server.until(outcome_count=481)
    visit(page, f"/gaps/{gap['id']}")
    follow(page, card(page, "Details").get_by_role("link").nth(1))

    visit(page, "/outcomes")
    page.get_by_label("Filter by").select_option("User")
    page.get_by_label("Value").fill("ann")
    button(page, "Add filter").click()
    expect(page.locator(".chips strong")).to_have_text("1 run")


def test_an_empty_start_shows_a_reject_and_a_command_that_reads_a_log_with_no_times(page, server, tmp_path):
    server.http.post("/api/outcomes", json=[{"success": True}])
    server.until(running=False, intake_waiting_count=0)
    visit(page, "/gaps")
    expect(page.locator(".notice")).to_contain_text("1 record could not be used")

    (folder := tmp_path / "elsewhere").mkdir()
    lines = (json.dumps(each | {"time": None}) for each in traffic())
    (folder / "outcomes.jsonl").write_text("\n".join(lines) + "\n")
    command = [sys.executable, "-m", *shlex.split(page.locator("pre").last.inner_text())]
    subprocess.run(
        command, cwd=folder, env=os.environ | {"OPENWORLD_EMBEDDING_BACKEND": "projection"}, check=True
    )
    visit(page, "/gaps")
    expect(page.locator(".stats")).to_contain_text("480")
    page.locator("[data-row]").first.click()
    expect(card(page, "Details")).to_be_visible()
    expect(page.locator("main :is(time, .chart)")).to_have_count(0)


def test_times_age_and_a_stopped_source_or_a_stalled_job_is_never_green(page, server):
    status = server.get("status") | {"running": True, "clock": "2030-01-01T00:00:00Z"}
    page.clock.install(time="2030-01-01T00:00:00Z")
    page.route("**/api/status*", lambda route: route.fulfill(json=status))
    visit(page, "/activity")
    expect(card(page, "Pipeline")).to_contain_text("just now")
    page.clock.fast_forward("03:00")
    expect(card(page, "Pipeline")).to_contain_text("3 min ago")
    for change, name in (
        ({"sources_stopped": True}, "Sources stopped"),
        ({"stalled_since": status["clock"]}, "Job stalled"),
    ):
        status |= change
        page.clock.fast_forward(5_000)
        expect(page.locator(".pulse")).to_contain_text(name)
