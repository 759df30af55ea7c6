"""Triage in real Chromium: what a dialog says beforehand, and what can be undone."""

import pytest
from playwright.sync_api import expect

from tests.integration import dashboard
from tests.integration.dashboard import button, card, confirm, visit

browser, page, server = dashboard.browser, dashboard.page, dashboard.server


@pytest.fixture(scope="module")
def agent(server):
    return dashboard.Agent(server)


@pytest.fixture
def gap(agent, request):
    """A confirmed gap in a context that is the test's own, so that no other test's decisions reach it."""
    return agent.open_gap(request.node.name, dashboard.VISAS)


def decide(server, gap, verb, **fields):
    answer = server.http.post(f"/api/gaps/{gap['id']}/{verb}", json=fields)
    assert answer.is_success, answer.text
    server.until(queued_command_count=0)


def test_a_learning_is_written_and_withdrawn_and_a_renaming_is_undone(page, server, gap):
    decide(server, gap, "rename", title="Mine")
    visit(page, f"/gaps/{gap['id']}")
    button(page, "Undo rename").click()
    confirm(page, "Undo")
    expect(page.get_by_role("heading", level=1)).to_contain_text(gap["title"])

    learning = page.locator(".solution").filter(has_text="Create manual learning")
    button(learning, "Apply").click()
    confirm(page, "Apply", What_the_agent_should_do="Send the embassy's link.")
    expect(learning).to_contain_text("Send the embassy's link.")
    question = {"text": dashboard.VISAS, "context": gap["context"]}
    (sent,) = server.http.post("/api/advice", json=question).json()["applied"]
    assert sent["draft"].endswith(": Send the embassy's link.")

    button(learning, "Withdraw").click()
    confirm(page, "Withdraw")
    expect(learning).to_contain_text("Withdrawn")
    expect(learning).to_contain_text("15 of 15")
    assert server.http.post("/api/advice", json=question).json()["applied"] == []
    assert server.get("solutions", applied=True, context=gap["context_hash"])["total"] == 1


def test_a_colleagues_decision_is_shown_before_it_is_overruled(page, server, gap):
    visit(page, f"/gaps/{gap['id']}")
    button(page, "Dismiss").click()
    decide(server, gap, "resolve", actor="Ada", reason="fixed today")
    button(page.get_by_role("dialog"), "Dismiss").click()
    expect(page.get_by_role("dialog").get_by_role("status")).to_contain_text("Ada resolved it")
    assert server.get(f"gaps/{gap['id']}")["status"] == "resolved"
    confirm(page, "Dismiss")
    button(page, "Reopen").click()
    confirm(page, "Reopen")
    expect(card(page, "History")).to_contain_text("Reopened by a person")
    expect(card(page, "Triage log")).to_contain_text("In effect from")


def test_a_dialog_closes_onto_a_page_that_shows_its_effect_and_gives_focus_back(page, gap):
    visit(page, f"/gaps/{gap['id']}")
    button(page, "Rename").click()
    page.get_by_role("dialog").evaluate(
        """(dialog) => dialog.addEventListener("close", () => {
            window.titleOnClose = document.querySelector("h1").textContent;
        })"""
    )
    confirm(page, "Rename", Title="Visas")
    assert "Visas" in page.evaluate("titleOnClose")
    expect(button(page, "Rename")).to_be_focused()


def test_a_merge_says_what_it_will_do_and_old_links_and_split_parts_say_where_they_lead(page, server, agent):
    closed = agent.open_gap("merging", dashboard.CONTRACTS)  # the older, whose id survives
    live = agent.open_gap("merging", dashboard.VISAS)
    decide(server, closed, "resolve")
    visit(page, f"/gaps/{live['id']}")
    button(page, "Merge").click()
    page.get_by_role("dialog").get_by_role("radio").check()
    expect(page.get_by_role("dialog")).to_contain_text("The merged gap stays confirmed")
    confirm(page, "Merge")
    expect(page.get_by_text("was merged into this one")).to_be_visible()
    assert server.get(f"gaps/{live['id']}")["status"] == "confirmed"

    decide(server, closed, "split")
    (part,) = (each for each in server.get("gaps")["items"] if each["split_from"])
    visit(page, f"/gaps/{part['id']}")
    expect(page.locator(".notice a")).to_have_attribute("href", f"/gaps/{closed['id']}")
    expect(card(page, "Triage log")).to_contain_text("split it from “")


def test_marking_known_says_what_becomes_of_the_gap_and_is_undone(page, server, agent):
    agent.report("office", dashboard.HEALTHY[0], 15, success=True)
    agent.report("office", dashboard.PARKING, 15)
    (cluster,) = server.get("clusters", q="parking")["items"]
    visit(page, f"/clusters/{cluster['id']}")
    button(page, "Mark known").click()
    expect(page.get_by_role("dialog")).to_contain_text("will be resolved")
    confirm(page, "Mark known")
    assert server.get(f"gaps/{cluster['gap_id']}")["status"] == "resolved"
    visit(page, "/activity?feed=triage")
    button(page, "Undo").click()
    confirm(page, "Undo")
    expect(button(page, "Undo")).to_have_count(0)
    assert server.get(f"clusters/{cluster['id']}") == cluster


def test_activity_shows_a_stopped_webhook(page, server, gap):
    status = server.get("status") | {"stopped_webhooks": {"slack": "HTTP 410, channel_is_archived"}}
    page.route("**/api/status*", lambda route: route.fulfill(json=status))
    visit(page, "/activity")
    expect(page.get_by_text("The slack webhook is stopped (HTTP 410, channel_is_archived)")).to_be_visible()
