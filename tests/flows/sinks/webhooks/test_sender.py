import logging
from contextlib import suppress
from email.utils import formatdate

import pytest

from openworld.flows.sinks.webhooks.endpoints import load_endpoints
from openworld.flows.sinks.webhooks.sender import Sender, retry_at, sign
from openworld.schemas.config import WebhooksConfig
from openworld.schemas.gap import Status
from tests.flows.sinks.webhooks.receiver import SECRET, TOKEN
from tests.flows.store.rows import START, event, gap, update


class Harness:
    """Makes alerts and senders, on a clock that only `deliver` moves."""

    def __init__(self, store, receiver):
        self.store, self.receiver, self.now, self.revision = store, receiver, START, 0

    def confirm(self, count=1):
        for _ in range(count):
            number = self.revision = self.revision + 1
            news = update(number, events=[event(number, gap_id=f"g{number}")], gaps=[gap(f"g{number}")])
            self.store.write([news], ["json"])
        self.store.outbox.release(self.store.outbox.held(), self.now)

    def sender(self, **settings):
        config = WebhooksConfig(url=self.receiver.url, secret=SECRET, **settings)
        return Sender(load_endpoints(config)[0], self.store.outbox, config, lambda: self.now)

    def deliver(self, sender):
        """Return the waits that it took."""
        waits = []

        def sleep(seconds):
            self.now += seconds
            waits.append(seconds)

        sender.deliver(sleep)
        return [wait for wait in waits if wait]


@pytest.fixture
def harness(store, receiver):
    return Harness(store, receiver)


def step_until_waiting(sender):
    def interrupt(seconds):
        if seconds:
            raise InterruptedError

    with suppress(InterruptedError):
        sender.deliver(interrupt)


def sizes(receiver):
    return [len(request.json["data"].get("messages", [0])) for request in receiver.requests]


def test_the_signature_matches_the_standard_s_example():
    [endpoint] = load_endpoints(
        WebhooksConfig(url="http://x", secret="whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw")
    )
    signature = sign(endpoint.keys, "msg_p5jXN8AQM9LWM0D4loKWxJek", 1614265330, b'{"test": 2432232314}')
    assert signature == "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="


def test_a_message_is_signed_and_has_title_evidence_and_link(harness, receiver):
    harness.confirm()
    harness.deliver(harness.sender(dashboard_url="https://example.com/ow/"))
    [request] = receiver.requests
    headers, message = request.headers, request.json
    key = b"a key for tests, and for no more"
    assert headers["webhook-signature"] == sign([key], "e1", int(headers["webhook-timestamp"]), request.body)
    assert (headers["webhook-id"], message["id"], message["type"]) == ("e1", "e1", "gap.confirmed")
    data = message["data"]
    assert (data["title"], data["link"]) == ("refund order", "https://example.com/ow/gaps/g1")
    assert data["gap"]["examples"] == ["please refund my order"]


def test_retries_back_off_and_repeat_the_message_in_order(harness, receiver):
    receiver.answers = [(503, {})] * 11
    harness.confirm(2)
    waits = harness.deliver(harness.sender())
    assert waits == pytest.approx([min(2**n, 300) for n in range(11)], abs=0.1)
    assert [request.headers["webhook-id"] for request in receiver.requests] == ["e1"] * 12 + ["e2"]
    assert len({request.body for request in receiver.requests[:12]}) == 1


@pytest.mark.parametrize("header", ["120", formatdate(START + 120, usegmt=True)])
def test_retry_after_holds_even_for_the_next_run(harness, receiver, header):
    receiver.answers = [(429, {"Retry-After": header})]
    harness.confirm()
    step_until_waiting(harness.sender())
    assert harness.deliver(harness.sender()) == [120]
    assert len(receiver.requests) == 2


@pytest.mark.parametrize(
    ("header", "expected"), [("", None), ("soon", None), ("-5", None), ("9" * 400, 86_400)]
)
def test_an_odd_retry_after_is_ignored_or_capped(header, expected):
    assert retry_at(header, 0) == expected


def test_a_redirect_is_not_followed(harness, receiver, caplog):
    receiver.answers = [(307, {"Location": "/elsewhere"})]
    harness.confirm()
    harness.deliver(harness.sender())
    assert {request.path for request in receiver.requests} == {f"/hook/{TOKEN}"}
    assert "redirects are not followed" in caplog.text


def test_a_refused_message_does_not_block_the_next(harness, receiver, caplog):
    receiver.answers = [(400, {})]
    harness.confirm(2)
    assert harness.deliver(harness.sender()) == []
    assert [alert["id"] for alert in receiver.alerts()] == ["e1", "e2"]
    assert "refused message e1 for good: HTTP 400" in caplog.text


def test_an_endpoint_that_stays_down_is_given_up_on(harness, receiver, caplog):
    receiver.answers = [(500, {})] * 100
    harness.confirm()
    harness.deliver(harness.sender(give_up_hours=0.01))
    assert "gave up on 1 webhook alert" in caplog.text


def test_a_storm_is_folded_into_digests_and_loses_nothing(harness, receiver):
    sender = harness.sender(digest_after=3)
    for _ in range(10):
        harness.confirm()
        step_until_waiting(sender)
        harness.now += 1
    assert sizes(receiver) == [1, 1, 1]
    assert harness.deliver(sender) == [50]
    assert sizes(receiver) == [1, 1, 1, 7]
    assert [alert["id"] for alert in receiver.alerts()] == [f"e{n}" for n in range(1, 11)]


def test_a_digest_keeps_its_id_and_content_across_runs(harness, receiver):
    receiver.answers = [(500, {})]
    harness.confirm(6)
    step_until_waiting(harness.sender())
    harness.confirm()
    harness.deliver(harness.sender())
    first, again, _ = receiver.requests
    assert (first.headers["webhook-id"], first.body) == (again.headers["webhook-id"], again.body)
    assert sizes(receiver) == [6, 6, 1]


def test_a_gap_dismissed_meanwhile_stays_quiet(harness, receiver):
    harness.confirm(2)
    harness.store.write([update(3, gaps=[gap("g1", status=Status.DISMISSED)])], ["json"])
    harness.deliver(harness.sender())
    assert [alert["id"] for alert in receiver.alerts()] == ["e2"]


def test_no_secret_is_logged_or_stored(harness, receiver, caplog, tmp_path):
    caplog.set_level(logging.DEBUG)
    receiver.answers = [(500, {})]
    harness.confirm()
    harness.deliver(harness.sender())
    kept = caplog.text.encode() + b"".join(file.read_bytes() for file in tmp_path.iterdir())
    assert b"HTTP 500" in kept
    assert TOKEN.encode() not in kept
    assert SECRET[6:].encode() not in kept


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        ((410, {}, TOKEN.encode()), "HTTP 410, gone"),
        ((410, {}, b"channel_is_archived"), "HTTP 410, channel_is_archived"),
        ((404, {}, b"no_service"), "HTTP 404, no_service"),
    ],
)
def test_an_endpoint_that_is_gone_is_stopped_until_the_next_run(harness, receiver, store, answer, reason):
    receiver.answers = [answer]
    sender = harness.sender()
    for _ in range(2):
        harness.confirm()
        harness.deliver(sender)
    assert (len(receiver.requests), store.outbox.stopped()) == (1, {"json": reason})
    harness.deliver(harness.sender())
    assert (store.outbox.waiting(), store.outbox.stopped(), len(receiver.requests)) == ({}, {}, 3)


def test_a_stop_goes_with_its_address(store):
    store.outbox.stop("json", "old", "HTTP 410, gone")
    store.outbox.stop("slack", "same", "HTTP 410, channel_is_archived")
    store.outbox.keep_stops_of(["new", "same"])
    assert list(store.outbox.stopped()) == ["slack"]
