"""The dashboard in real Chromium, on outcomes that are posted in one batch with no times."""

import pytest
from playwright.sync_api import expect

from tests.integration import dashboard
from tests.integration.dashboard import card, inaccessible, overflowing, visit
from tests.openworld.releases import cases

browser, page, server = dashboard.browser, dashboard.page, dashboard.server


@pytest.fixture
def agent():
    """The test posts its own outcomes."""


def test_the_last_release_is_compared_and_its_lost_cases_are_named(page, server):
    runs = {
        "1.8.0": cases("1.8.0")[:40] + [case | {"success": None} for case in cases("1.8.0")[40:70]],
        "1.9.0": cases("1.9.0"),
        "1.10.0": cases("1.10.0", "refund"),
    }
    records = [
        case | {"id": f"{name}-{case['id']}", "time": None} for name, run in runs.items() for case in run
    ]
    server.http.post("/api/outcomes", json=records)
    server.until(outcome_count=len(records))

    visit(page, "/releases")
    expect(page.get_by_label("Release before")).to_have_value("1.9.0")
    expect(page.locator(".notice")).to_contain_text("Worse")

    page.get_by_label("Release after").select_option("1.8.0")
    expect(page.locator(".notice.warn")).to_contain_text("10 cases vanished and 30 cases lost a verdict")
    expect(card(page, "Vanished")).to_contain_text("1.9.0-visa-19")
    expect(card(page, "Lost their verdict")).to_contain_text("1.8.0-refund-10")
    assert inaccessible(page) + overflowing(page) == []


def test_a_log_that_marks_only_its_failures_is_not_called_scored(page, server):
    total, context = server.get("status")["outcome_count"] + 10, {"app": "thumbs"}
    records = [
        {"text": f"book room {n}", "context": context, "success": None if n else False} for n in range(10)
    ]
    server.http.post("/api/outcomes", json=records)
    server.until(outcome_count=total)
    [found] = (each for each in server.get("contexts")["items"] if each["context"] == context)

    visit(page, f"/gaps?context={found['context_hash']}")
    expect(page.locator(".stats")).to_contain_text("10%")
    expect(page.locator(".stats")).not_to_contain_text("Scored outcomes")
