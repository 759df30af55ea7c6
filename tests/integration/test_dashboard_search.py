"""Emerging topics and search in real Chromium, and on the command line, on the sample."""

import json
import subprocess
import time

import pytest
from playwright.sync_api import expect

from tests.integration.dashboard import SAMPLE, browser, card, page, visit  # noqa: F401 - fixtures
from tests.integration.served import served, start

# ruff: noqa: F811 - `page` is a fixture


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("search")


@pytest.fixture(scope="module")
def server(folder):
    with served(folder, SAMPLE) as server:
        server.until(outcome_count=640)
        yield server


@pytest.fixture
def agent():
    """The sample is all the traffic here."""


def test_the_parking_requests_are_an_emerging_topic(page, server, folder):
    [topic] = server.get("emerging")["items"]
    assert "parking" in topic["title"]
    assert topic["success_rate"] > 0.9
    assert topic["started_at"].startswith("2025-03-06")
    with start(folder, "novelty", "emerging", "--json", stdout=subprocess.PIPE) as command:
        assert json.load(command.stdout) == [topic]

    visit(page, "/novelty")
    topics = card(page, "Emerging topics")
    for shown in (
        topic["title"],
        topic["examples"][0],
        "6 Mar",
        str(topic["outcome_count"]),
        f"{topic['success_rate']:.0%}",
    ):
        expect(topics).to_contain_text(shown)
    page.get_by_label("Search topics and clusters").fill("payslip")
    expect(topics).to_contain_text("No emerging topic matches")


def test_words_find_a_request_that_is_no_example_and_an_emerging_topic(page, server):
    [gap] = server.get("gaps", q="Priya")["items"]
    assert "Priya" not in json.dumps(gap)
    visit(page, "/gaps")
    page.get_by_label("Search gaps").fill("Priya")
    expect(page.locator("[data-row]")).to_contain_text([gap["title"]])
    page.get_by_label("Search gaps").fill("parking")
    expect(card(page, "Emerging topics")).to_contain_text("parking")


def test_search_by_meaning_hides_what_is_far_and_obeys_the_filters(page):
    near = card(page, "Nearest in meaning")
    visit(page, "/gaps?status=all&q=parking")
    expect(near.locator("[data-row]")).to_have_count(1)
    expect(near).to_contain_text("Emerging topic")
    for address in ("status=all&q=zebra", "status=resolved&q=parking", "status=all&q=parking&kind=tool"):
        visit(page, f"/gaps?{address}")
        expect(near).to_have_count(0)
    expect(card(page, "Emerging topics")).to_have_count(0)


def test_outcomes_of_today_leave_an_old_gap_its_examples_and_no_rate(page, tmp_path):
    today = tmp_path / "today.jsonl"
    record = {"text": "hello", "success": True, "context": {"agent": "workplace-assistant"}}
    today.write_text("".join(json.dumps(record | {"id": n, "time": time.time()}) + "\n" for n in range(2)))
    with served(tmp_path, SAMPLE, today) as own:
        own.until(outcome_count=642)
        visit(page, f"{own.url}/gaps/{own.get('gaps', q='Priya')['items'][0]['id']}")
        expect(card(page, "Details")).to_contain_text("Quiet")
        expect(card(page, "Details")).not_to_contain_text("next outcomes")
        expect(card(page, "Examples").locator("tbody tr")).to_have_count(8)
        expect(card(page, "History")).to_contain_text("Gap confirmed")
        visit(page, f"{own.url}/releases")  # an old log that has just been read is not past its retention
        expect(page.get_by_role("link", name="52 of 291")).to_be_visible()
