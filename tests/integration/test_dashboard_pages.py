"""The pages in real Chromium: they stay current, name what they refer to, and claim only what is so."""

import os
import re
import signal
from pathlib import Path

import pytest
from playwright.sync_api import expect

from openworld.flows.store import gap_name
from openworld.operators.text.shares import percent
from openworld.schemas.gap import Kind
from tests.flows.store import rows
from tests.integration import dashboard
from tests.integration.dashboard import button, card, gap_about, visit
from tests.integration.served import served

browser, page, server = dashboard.browser, dashboard.page, dashboard.server

GREETED = f"Hi there! Good morning. I would like to {dashboard.VISAS}"
PHONE = {"width": 375, "height": 667}


@pytest.fixture(scope="module")
def agent(server):
    agent = dashboard.Agent(server)
    agent.report("legal", dashboard.HEALTHY[0], 15, success=True)
    agent.report("legal", dashboard.CONTRACTS, 15, success=False)
    agent.report("office", dashboard.HEALTHY[0], 15, success=True)
    agent.report("office", dashboard.BICYCLES, 4)
    agent.report("chat", dashboard.HEALTHY[1], 30, healthy=0, response="Here is the link.")
    agent.report("chat", GREETED, 15, healthy=0, response="Sorry, I can't help with that.")
    return agent


def poll(page):
    """Do now what the page does every few seconds."""
    page.evaluate("async () => (await import('/js/region.js')).refresh({ polled: true })")


def test_only_the_card_that_is_being_read_waits_and_it_says_so(page, server, agent):
    visit(page, f"/gaps/{gap_about(server, 'japanese')['id']}")
    examples, chart, paused = (
        card(page, "Examples"),
        card(page, "Failure rate"),
        page.locator("[data-paused]"),
    )
    examples.get_by_role("heading").select_text()
    page.get_by_role("group", name="Failure rate over time").hover()
    agent.report("legal", f"{dashboard.CONTRACTS} again", 2, success=False)
    poll(page)
    expect(card(page, "Details")).to_contain_text("17 of 17")
    expect(paused).to_have_count(2)
    expect(chart.locator(".tip")).to_contain_text("This topic")
    expect(examples).not_to_contain_text("again")
    assert page.evaluate("String(getSelection())") == "Examples"

    page.mouse.click(2, 2)
    poll(page)
    expect(examples).to_contain_text("again")
    expect(paused).to_have_count(0)


def test_a_server_that_hangs_leaves_the_job_unknown(page):
    page.add_init_script(
        "const wait = AbortSignal.timeout; AbortSignal.timeout = (ms) => wait(window.hasty ? 50 : ms)"
    )
    visit(page, "/activity")
    expect(card(page, "Pipeline")).to_contain_text("Job running")
    hung = []
    page.route("**/api/status", lambda route: hung.append(route))
    page.evaluate("window.hasty = true")
    poll(page)
    expect(page.get_by_text("Job unknown")).to_have_count(2)
    expect(page.get_by_text("Job running")).to_have_count(0)
    for route in hung:
        route.abort()


def test_a_job_that_was_killed_shows_as_stopped_and_a_phone_shows_read_only(page, tmp_path):
    token, log = "0123456789abcdef-read", tmp_path / "log.jsonl"
    log.write_text('{"text": "hello"}\n')
    with served(tmp_path, log, variables={"OPENWORLD_SERVER_READ_TOKEN": f"ada:{token}"}) as own:
        own.http.headers["Authorization"] = f"Bearer {token}"
        own.until(outcome_count=1)
        page.set_viewport_size(PHONE)
        page.add_init_script(f"sessionStorage.setItem('openworld.token', '{token}')")
        visit(page, f"{own.url}/activity")
        expect(page.get_by_text("read only")).to_be_in_viewport(ratio=1)
        threads = Path(f"/proc/{own.process.pid}/task").glob("*/children")
        [job] = [int(pid) for file in threads for pid in file.read_text().split()]
        os.kill(job, signal.SIGTERM)
        own.until(running=False, sources_stopped=True)
        poll(page)
        expect(card(page, "Pipeline")).to_contain_text(re.compile("Job stopped.*no longer followed"))


def test_a_dossier_links_names_and_the_outcomes_behind_its_count(page, server):
    pattern = server.get("patterns", q="parcel", context=gap_about(server, "japanese")["context_hash"])
    visit(page, f"/patterns/{pattern['items'][0]['id']}")
    expect(card(page, "Related")).not_to_contain_text(re.compile("(context|tool|pattern)-"))
    expect(card(page, "Outcomes").locator("tbody tr")).to_contain_text(["parcel"] * 10)
    card(page, "Related").get_by_role("link", name="search", exact=True).click()
    expect(page).to_have_url(re.compile("tool=search"))
    assert server.get("patterns", tool="search")["total"] > server.get("patterns", tool="sear")["total"] == 0
    page.go_back()
    card(page, "Related").get_by_role("link", name="app=legal").click()
    expect(page.get_by_label("Context")).to_have_value(pattern["items"][0]["context_hash"])


def test_feeds_show_words_and_link_only_what_is_listed(page, server):
    server.http.post(
        f"/api/clusters/{server.get('clusters', q='puncture')['items'][0]['id']}/mark-known", json={}
    )
    visit(page, "/activity?feed=triage")
    entry = page.locator(".feed li").first
    expect(entry).to_contain_text(re.compile("marked it known.*puncture.*no longer listed"))
    expect(entry.get_by_role("link")).to_have_count(0)
    page.locator(".tabs").get_by_role("link", name="Novelty").click()
    expect(page.locator(".feed li").filter(has_text="Novel request").first).to_contain_text(
        re.compile("embassy|contract")
    )


def test_an_inferred_gap_says_so_and_its_cluster_and_its_place_on_the_map_are_explained(page, server):
    gap = gap_about(server, "embassy")
    visit(page, f"/gaps?context={gap['context_hash']}")
    expect(page.locator(".stats")).to_contain_text(re.compile("Confirmed gaps1.*Inferred failure rate33%"))
    expect(page.locator(".tabs [aria-current]")).to_have_text("Confirmed1")
    page.get_by_role("link", name="See what is new").click()
    expect(page.locator("text.name").filter(has_text="renew work visa").first).to_be_visible()
    points = server.get("map", context=gap["context_hash"])["points"]
    assert {each["title"] for each in points if "Hi there" in each["label"]} == {dashboard.VISAS}
    expect(page.locator(".stages")).to_contain_text("ExploringThe agent was asked to try another strategy")
    page.get_by_role("link", name="embassy").click()
    expect(card(page, "Details")).to_contain_text(re.compile("app=chat.*How alike its requests are"))
    expect(card(page, "Requests")).to_contain_text("Failed (inferred)")
    card(page, "Details").get_by_role("link", name="visa").click()
    expect(card(page, "Inferred failure rate")).to_contain_text("No sign of failure")


def test_an_empty_page_or_tab_does_not_claim_that_there_is_nothing(page):
    visit(page, "/patterns?type=correction-arc")
    expect(page.get_by_text("No patterns of this type yet")).to_be_visible()
    visit(page, "/gaps?offset=500")
    expect(page.get_by_text("No confirmed gaps")).to_have_count(0)
    page.get_by_role("link", name="Go to the first page").click()
    expect(page.get_by_role("link", name="contract")).to_be_visible()


def test_a_phone_shows_every_section_and_the_first_gap_at_once(page):
    page.set_viewport_size(PHONE)
    visit(page, "/gaps")
    expect(page.locator("tbody tr").first).to_be_in_viewport(ratio=1)
    expect(page.get_by_role("link", name="Activity")).to_be_in_viewport(ratio=1)
    button(page, "Filters").click()
    expect(page.get_by_label("Severity", exact=True)).to_be_visible()


def test_the_page_and_the_server_name_a_gap_alike(page):
    page.goto("/")
    titles = ("lookup", "lookup: HTTP 401", "Staff cannot log in")
    gaps = [rows.gap("aa11", kind=kind, subject="lookup", title=title) for kind in Kind for title in titles]
    plain = [{"kind": each.kind.value, "subject": each.subject, "title": each.title} for each in gaps]
    shown = page.evaluate("async (gaps) => gaps.map((await import('/js/labels.js')).gapName)", plain)
    assert shown == list(map(gap_name, gaps))


def test_the_page_and_the_server_round_alike(page):
    page.goto("/")
    shares = [
        n / total for total in (8, 40, 200, 2_000, 30_000) for n in (*range(min(total, 200)), total - 1)
    ]
    shown = page.evaluate("async (shares) => shares.map((await import('/js/format.js')).percent)", shares)
    assert shown == list(map(percent, shares))
