"""The dashboard in real Chromium, against `openworld serve` and its job."""

import json
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.integration import dashboard
from tests.integration.dashboard import (
    BICYCLES,
    CONTRACTS,
    HEALTHY,
    PARKING,
    SAMPLE,
    VISAS,
    Agent,
    button,
    card,
    confirm,
    expect_status,
    gap_about,
    inaccessible,
    overflowing,
    visit,
)
from tests.integration.served import served, start

browser, page, server = dashboard.browser, dashboard.page, dashboard.server

# Neighbours differ in path, so that each is drawn afresh.
PAGES = [
    "/activity",
    "/gaps?status=all&q=e",
    "/gaps/ID",
    "/outcomes?q=onerror",
    "/novelty",
    "/clusters/ID",
    "/activity?feed=triage",
    "/solutions",
    "/patterns",
    "/patterns/ID",
    "/activity?feed=rejects",
    "/gaps/0000000000",
]

INVOICES = "convert scanned invoice pdf into spreadsheet"
MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script> [a](javascript:alert(3))"
UNBROKEN = "w" * 600
RIGHT_TO_LEFT = "\u202eאני צריך לחתום על החוזה " * 20


@pytest.fixture(scope="module")
def agent(server):
    agent = Agent(server)
    agent.report("billing", HEALTHY[0], 15, success=True, release="1.9")
    trace = "https://traces.example/1"
    steps = [
        {"tool": "fetch", "result": "2 pages"},
        {"tool": "read_scan", "arguments": {"dpi": 72}, "error": "Unreadable scan"},
    ]
    run = {"error": "Unreadable scan", "steps": steps, "response": "I could not read it."}
    said = [
        ("user", "Convert it"),
        ("assistant", "Which one?"),
        ("user", "The first"),
        ("assistant", "No luck"),
    ]
    run["turns"] = [{"role": role, "text": text} for role, text in said]
    agent.report("billing", INVOICES, 15, success=False, release="1.9", url=trace, **run)
    agent.report("legal", HEALTHY[0], 15, success=True)
    agent.report("legal", CONTRACTS, 15, success=False)
    agent.report("legal", VISAS, 15, success=False)
    agent.report("office", HEALTHY[0], 15, success=True)
    agent.report("office", PARKING, 15)
    agent.report("office", BICYCLES, 5)

    awkward = {"error": MARKUP, "release": MARKUP, "tools": [UNBROKEN], "url": "javascript:alert(4)"}
    awkward |= {"response": MARKUP + UNBROKEN, "attributes": {MARKUP: UNBROKEN}}
    awkward |= {"steps": [{"tool": UNBROKEN, "arguments": MARKUP + UNBROKEN, "error": MARKUP}]}
    agent.report(MARKUP, HEALTHY[0], 15, success=True)
    agent.report(MARKUP, f"{MARKUP} {UNBROKEN} {RIGHT_TO_LEFT}", 15, success=False, **awkward)
    correction = {"text": f"No, {MARKUP}", "response": UNBROKEN, "accepted": True}
    agent.report(MARKUP, f"{BICYCLES} {MARKUP}", 1, success=True, user_id=MARKUP, correction=correction)
    server.http.post("/api/outcomes", content=json.dumps({"success": MARKUP, "more": UNBROKEN}))
    server.until(reject_count=1)
    return agent


def test_a_gap_is_found_fixed_resolved_and_seen_to_regress(page, agent):
    visit(page, "/")
    page.get_by_label("Search gaps").fill("unreadable")
    row = page.get_by_role("row").filter(has=page.get_by_role("img"))
    expect(row).to_have_count(1)
    expect(row).to_contain_text(re.compile(r"Topic.*9\d%baseline 0%"))
    row.get_by_role("link").first.click()
    expect_status(page, "Confirmed")
    expect(card(page, "Goes with")).to_contain_text("Unreadable scan")
    expect(page.get_by_role("link", name="Trace").first).to_have_attribute("href", "https://traces.example/1")
    expect(card(page, "What happened").locator(".step").first).to_have_text(
        'read_scan{"dpi": 72}Unreadable scan'
    )
    page.get_by_role("link", name="Open the whole run").first.click()
    expect(page.locator(".transcript")).to_contain_text(
        re.compile("Convert it.*fetch.*2 pages.*read_scan.*No luck")
    )
    page.go_back()

    button(page.locator(".solution").filter(has_text="Create manual learning"), "Apply").click()
    confirm(page, "Apply", What_the_agent_should_do="Ask for a sharper scan.", Reason="worth a try")
    expect(card(page, "Triage log")).to_contain_text("worth a try")
    agent.report("billing", INVOICES, 4, success=True, release="1.10")
    page.reload()
    expect(page.locator(".effect")).to_contain_text(re.compile(r"Before100%15 of 15Since0%0 of 4"))
    expect(card(page, "What happened")).to_contain_text("Similar run that worked")

    button(page, "Resolve").click()
    confirm(page, "Resolve", Release="1.10")
    expect_status(page, "Resolved")
    expect(page.locator(".notice")).to_contain_text("Resolved in 1.10")

    agent.report("billing", INVOICES, 20, success=False, release="1.10")
    expect_status(page, "Regressed")  # with no reload
    expect(card(page, "History")).to_contain_text("Gap regressed")
    expect(page.locator("text.marker").filter(has_text="1.10")).to_be_visible()


def test_the_samples_broken_tool_is_one_gap_that_leads_to_the_failing_step(page, tmp_path):
    assert start(tmp_path, "run", SAMPLE).wait() == 0
    with served(tmp_path, "--no-job") as demo:
        visit(page, f"{demo.url}/gaps?q=directory.lookup")
        expect(page.get_by_text("Overall failure rate")).to_be_visible()
        row = page.get_by_role("row").filter(has=page.get_by_role("img"))
        expect(row).to_have_count(1)
        row.get_by_role("link").first.click()
        expect(card(page, "Goes with")).to_contain_text("directory.lookup")
        expect(card(page, "Details")).to_contain_text("in the rest of the context")
        expect(button(page, "Split")).to_have_count(0)
        expect(card(page, "History")).not_to_contain_text("Its title then")
        expect(card(page, "Solutions")).to_contain_text("seen since 7 Mar 2025")
        happened = card(page, "What happened")
        expect(happened.locator(".step").first).to_have_text(
            re.compile(r'directory\.lookup\{"requester": "u-\d+"\}HTTP 401: service token expired')
        )
        expect(happened).to_contain_text("Sorry, I can't reach the staff directory.")


def test_a_gap_is_triaged_by_keyboard_alone(page, server, agent):
    gap = agent.open_gap("garden", "prune apple orchard branches before winter")
    visit(page, "/solutions")
    page.keyboard.type("gg/orchard")
    expect(page).to_have_url(re.compile(r"/gaps\?q=orchard$"))
    expect(page.get_by_role("row").filter(has=page.get_by_role("img"))).to_have_count(1)
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect_status(page, "Confirmed")

    page.get_by_role("group", name="Failure rate over time").press("End")
    expect(page.locator(".tip")).to_contain_text("This topic")
    for key, status in [("s", "Snoozed"), ("d", "Dismissed"), ("o", "Confirmed")]:
        page.keyboard.press(key)
        page.keyboard.press("Control+Enter")
        expect_status(page, status)
        expect(page.locator("dialog")).to_have_count(0)
    log = server.get(f"gaps/{gap['id']}/triage")["items"]
    assert [each["command"]["kind"] for each in log] == ["reopen_gap", "dismiss_gap", "snooze_gap"]

    page.go_back()
    expect(page.get_by_label("Search gaps")).to_have_value("orchard")


def test_gaps_are_merged_split_and_exported(page, server):
    visit(page, f"/gaps/{gap_about(server, 'japanese')['id']}")
    button(page, "Merge").click()
    button(page.get_by_role("dialog"), "Merge").click()
    expect(page.get_by_role("alert")).to_have_text("Choose the gap to merge with.")
    assert inaccessible(page) == []
    page.get_by_role("radio").check()
    confirm(page, "Merge")
    expect(card(page, "Details")).to_contain_text("30 of 30")

    button(page, "Split").click()
    page.get_by_role("checkbox", name="visa").first.check()
    confirm(page, "Split")
    expect(card(page, "Details")).to_contain_text("15 of 15")

    with page.expect_download() as download:
        button(page, "Export").click()
    assert CONTRACTS in json.loads(Path(download.value.path()).read_text().splitlines()[0])["text"]


def test_filters_are_in_the_address(page, server):
    legal = gap_about(server, "japanese")["context_hash"]
    visit(page, "/gaps")
    page.get_by_label("Context").select_option(legal)
    page.locator(".tabs").get_by_role("link", name="All").click()
    expect(page).to_have_url(f"/gaps?context={legal}&status=all")
    page.reload()
    expect(page.get_by_label("Context")).to_have_value(legal)
    expect(page.locator(".tabs ~ table tbody tr")).to_have_count(2)

    page.get_by_label("Category").select_option("extraction_failure")
    page.get_by_role("link", name="Clear filters").click()
    expect(page.get_by_label("Category")).to_have_value("")
    expect(page.locator(".tabs ~ table")).to_contain_text("invoice")


def test_a_gap_of_unscored_requests_shows_no_rate(page, server):
    visit(page, "/gaps?status=all&q=garage")
    expect(page.get_by_role("row").filter(has=page.get_by_role("img"))).to_contain_text("Unscored")
    visit(page, f"/gaps/{gap_about(server, 'garage')['id']}")
    expect(card(page, "Details")).not_to_contain_text("%")


def test_a_topic_that_is_out_of_scope_says_so_until_it_is_reopened(page, server):
    visit(page, f"/gaps/{gap_about(server, 'japanese')['id']}")
    offer = page.locator(".solution").filter(has_text="Mark out of scope")
    button(offer, "Apply").click()
    confirm(page, "Apply")
    expect(page.locator(".notice").first).to_contain_text("Out of scope")
    button(page, "Reopen").click()
    confirm(page, "Reopen")
    expect(button(offer, "Apply again")).to_be_visible()


def test_a_time_in_a_solution_is_in_the_browsers_zone(browser, server):
    describe = (
        """async (solution) => (await import("/js/ui/solution.js")).solutionItem("a", solution).textContent"""
    )
    solution = {
        "description": 'Review what changed around 2020-03-06T09:15:27Z: "2020-03-06T09:15:27Z".',
        "action": {"kind": "review_change", "onset": "2020-03-06T09:15:27.250000Z"},
        "confidence": 0.7,
    }
    with browser.new_context(base_url=server.url, timezone_id="Asia/Tokyo") as context:
        page = context.new_page()
        page.goto("/")
        assert "around 6 Mar 2020, 18:15: “2020-03-06T09:15:27Z”." in page.evaluate(describe, solution)


def test_a_cluster_is_marked_known(page, server):
    visit(page, "/novelty")
    page.get_by_role("link", name="puncture").click()
    button(page, "Mark known").click()
    confirm(page, "Mark known")
    expect(page.get_by_role("link", name="garage")).to_be_visible()
    assert server.get("clusters", q="puncture")["items"] == []


def test_markup_is_shown_as_text(page, server):
    visit(page, f"/gaps/{gap_about(server, 'onerror')['id']}")
    button(page, "Rename").click()
    confirm(page, "Rename", Title=MARKUP, Reason=MARKUP)
    expect(page.get_by_role("heading", level=1)).to_have_text(f"“{MARKUP}”")
    for title in ("Examples", "Triage log"):
        expect(card(page, title)).to_contain_text(MARKUP)
    expect(card(page, "Goes with")).to_contain_text(MARKUP[:55])  # an attribute's name is cut short
    card(page, "Examples").locator("[data-row]").first.click()
    expect(page.locator(".transcript")).to_contain_text(MARKUP)
    expect(page.locator("main img, dialog img, body script, a[href^=javascript]")).to_have_count(0)
    expect(page.get_by_role("link", name="Trace")).to_have_count(0)


def test_every_page_is_accessible_and_fits_a_phone_whatever_its_text(page, server):
    visit(page, "/")
    faults = []
    for address in PAGES:
        if kind := re.search(r"(\w+)/ID", address):
            address = address.replace("ID", server.get(kind[1], q="onerror")["items"][0]["id"])
        # In place, since loading the page and axe-core each time would double this test's time.
        page.evaluate("async (address) => (await import('/js/address.js')).go(address)", address)
        expect(page.locator("[aria-busy]")).to_have_count(0)
        expect(page.get_by_text("could not be loaded").or_(page.locator("main img"))).to_have_count(0)
        faults += [f"{address} {each}" for each in inaccessible(page) + overflowing(page)]
    assert not faults, "\n".join(faults)


def test_dialogs_are_accessible(page, server):
    visit(page, f"/gaps/{gap_about(server, 'onerror')['id']}")
    for name in ("Snooze", "Keyboard shortcuts"):
        button(page, name).click()
        assert inaccessible(page) == []
        page.keyboard.press("Escape")
        expect(button(page, name)).to_be_focused()


def test_the_chosen_theme_outlives_a_reload(page):
    visit(page, "/")
    button(page, "Switch theme").click()
    page.reload()
    expect(page.locator("html")).to_have_css("color-scheme", "dark")


def test_a_page_that_could_not_load_says_so_and_recovers(page):
    page.route("**/api/solutions*", lambda route: route.abort())
    visit(page, "/solutions")
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")
    page.unroute("**/api/solutions*")
    page.evaluate("document.querySelector('[role=alert] button')?.click()")  # unless a poll came first
    expect(button(page, "Apply").first).to_be_visible()


def test_a_token_is_asked_for_once_and_an_empty_store_says_what_to_do(page, tmp_path):
    token = "0123456789abcdef-read"
    with served(tmp_path, "--no-job", variables={"OPENWORLD_SERVER_READ_TOKEN": f"ada:{token}"}) as guarded:
        visit(page, guarded.url)
        page.get_by_label("Token").fill("not the tökén")
        button(page, "Sign in").click()
        expect(page.get_by_role("alert")).to_have_text("The server does not know this token.")
        assert inaccessible(page) == []
        page.get_by_label("Token").fill(token)
        button(page, "Sign in").click()
        expect(page.get_by_text("ada · read only")).to_be_visible()

        page.reload()
        expect(page.get_by_text(f"curl {guarded.url}/api/outcomes")).to_be_visible()
        for section, words in [("Novelty", "Nothing to map yet"), ("Activity", "No scored outcomes")]:
            page.get_by_role("link", name=section, exact=True).click()
            expect(page.get_by_text(words)).to_be_visible()
        button(page, "Sign out").click()
        expect(page.get_by_label("Token")).to_be_visible()


def test_two_releases_are_compared_and_gaps_are_filtered_by_release(page, agent):
    agent.report("travel", "book a sleeper train cabin overnight", 20, success=True, release="3.0")
    agent.report("travel", "book a sleeper train cabin overnight", 20, error=MARKUP, release="3.1")
    visit(page, "/")
    page.get_by_role("link", name="Releases").click()
    expect(page.get_by_label("Release before")).to_have_value("3.0")
    expect(page.locator(".notice")).to_contain_text("Worse")
    expect(card(page, "Overall")).to_contain_text(re.compile(r"0 of 80.*25\.0%20 of 80"))
    expect(card(page, "Worse")).to_contain_text(re.compile("Topic.*sleeper train"))
    expect(card(page, "Newly failing")).to_contain_text(MARKUP)
    assert inaccessible(page) + overflowing(page) == []

    page.get_by_label("Release before").select_option("3.1")
    expect(page.locator(".notice")).to_contain_text("Same")
    page.get_by_label("Release after").select_option("3.0")
    expect(page.locator(".notice")).to_contain_text("Better")

    visit(page, "/gaps?status=all")
    page.get_by_label("Release").select_option("3.1")
    expect(page.locator(".tabs ~ table [data-row]")).to_have_count(1)
    expect(page.locator(".tabs ~ table")).to_contain_text("sleeper train")
