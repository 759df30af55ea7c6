"""What the dashboard's tests share: Chromium, a server, and an `agent` that each file gives its traffic."""

import random
import shutil
from itertools import count
from pathlib import Path

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.integration.served import served

# Without these, Chromium calls its maker's servers.
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
PATIENCE = 30_000  # milliseconds, which only a failing test spends
SAMPLE = Path(__file__).parents[2] / "examples/outcomes.jsonl"
START = 1_700_000_000
COLOUR_RULES = ["color-contrast", "link-in-text-block"]  # the only ones that a theme can change

HEALTHY = [
    "show my account balance savings checking today",
    "reset forgotten login password email link",
    "track parcel delivery courier status order",
]
CONTRACTS = "translate legal contract german japanese clause"
VISAS = "renew work visa embassy appointment passport"
PARKING = "reserve parking space garage level electric charger"
BICYCLES = "repair bicycle puncture tyre pump saddle"

expect.set_options(timeout=PATIENCE)


class Agent:
    """Reports outcomes a minute apart, each from a session of its own."""

    def __init__(self, server):
        self._server, self._numbers, self._chance = server, count(), random.Random(1)

    def report(self, context, topic, times, *, healthy=3, **fields):
        """Report a topic's requests, each after some that go well, and wait until they are read."""
        records = []
        for _ in range(times):
            well = {"success": True, "tools": ["search", "answer"], "release": fields.get("release")}
            records += [self._record(context, self._chance.choice(HEALTHY), well) for _ in range(healthy)]
            records.append(self._record(context, topic, fields))
        total = self._server.get("status")["outcome_count"] + len(records)
        assert self._server.http.post("/api/outcomes", json=records).json()["accepted"] == len(records)
        self._server.until(outcome_count=total)

    def open_gap(self, context, topic):
        """Report a topic that fails among requests that go well, and return its gap."""
        self.report(context, HEALTHY[0], 15, success=True)
        self.report(context, topic, 15, success=False)
        gaps = self._server.get("gaps", q=topic)["items"]
        (gap,) = (each for each in gaps if each["context"] == {"app": context})
        return gap

    def _record(self, context, topic, fields):
        number = next(self._numbers)
        text = f"{self._chance.choice(['please', 'can you', 'help me', 'now'])} {topic}"
        place = {"id": number, "time": START + 60 * number, "session_id": number, "context": {"app": context}}
        return {"text": text, **place, **fields}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with served(tmp_path_factory.mktemp("dashboard"), "--job") as server:
        yield server


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "chromium is not on PATH: run .ci/install-browser"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def page(browser, server, agent):
    """A new tab. An uncaught error, an alert or a breach of the content security policy fails its test."""
    faults = []
    with browser.new_context(base_url=server.url, reduced_motion="reduce") as context:
        context.set_default_timeout(PATIENCE)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("dialog", lambda alert: (faults.append(alert.message), alert.dismiss()))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        yield page
    assert not faults


def gap_about(server, words):
    return server.get("gaps", q=words)["items"][0]


def visit(page, address):
    page.goto(address)
    expect(page.get_by_role("heading", level=1)).to_be_visible()
    expect(page.locator("[aria-busy]")).to_have_count(0)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def card(page, title):
    return page.locator("section").filter(has=page.get_by_role("heading", name=title))


def confirm(page, verb, **fields):
    """Fill in the open dialog, and send it."""
    dialog = page.get_by_role("dialog")
    for label, value in fields.items():
        dialog.get_by_label(label.replace("_", " ")).fill(value)
    button(dialog, verb).click()
    expect(page.locator("dialog")).to_have_count(0)


def expect_status(page, status):
    expect(page.locator(".heading .badge")).to_have_text(status)


def inaccessible(page):
    """What axe-core finds against WCAG AA and its best practices, in either theme."""
    if page.evaluate("!window.axe"):
        page.evaluate(Axe().axe_script)
    check = """async (options) => (await axe.run({ resultTypes: ["violations"], ...options })).violations
        .flatMap((rule) => rule.nodes.map((node) => `${rule.id}: ${node.html.slice(0, 200)}`))"""
    found = []
    for theme, options in [("light", {}), ("dark", {"runOnly": COLOUR_RULES})]:
        page.emulate_media(color_scheme=theme)
        expect(page.locator("html")).to_have_attribute("data-theme", theme)
        found += [f"{theme} {each}" for each in page.evaluate(check, options)]
    return found


def overflowing(page):
    """What is wider than its room, on a phone or a laptop. A chart is left to redraw in its own time."""
    check = """[document.documentElement, ...document.querySelectorAll(".card:not(:has(.chart)), .tabs")]
        .filter((box) => box.scrollWidth > box.clientWidth).map((box) => box.innerText.slice(0, 40))"""
    found = []
    for width in (340, 1280):
        page.set_viewport_size({"width": width, "height": 720})
        found += [f"wider than {width} pixels: {each}" for each in page.evaluate(check)]
    return found
