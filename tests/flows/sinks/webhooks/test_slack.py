import json
import re

import pytest

from openworld.flows.sinks.webhooks import slack
from openworld.schemas.events import Alert, AlertType
from openworld.schemas.gap import Cause, CauseKind, Severity
from openworld.schemas.time import utc
from tests.flows.store.rows import START, gap, solution


def alert(text, id_="aa11", traces=(), severity=Severity.MEDIUM):
    cause = Cause(kind=CauseKind.ERROR, value=text, share=1, baseline_share=0)
    texts = {"title": text, "description": text, "examples": (text,) * 5, "context": {text: text}}
    about = gap(id_, causes=(cause,) * 5, solutions=(solution("s"),), **texts)
    return Alert(
        id=id_, type=AlertType.CONFIRMED, time=utc(START), severity=severity, gap=about, traces=traces
    )


def render(alerts):
    return json.loads(slack.render("id", alerts, dashboard="https://example.com"))


def texts(message, kind):
    found = [each for block in message["blocks"] for each in block.get("elements") or [block["text"]]]
    return [each["text"] for each in found if each["type"] == kind]


@pytest.mark.parametrize("count", [1, 3])
def test_a_request_cannot_ping_or_mark_up(count):
    text = "<!channel> @here <@U1> <https://example.org|bank> *loud* \u202e\0\n# line"
    message = render([alert(text, f"g{n}") for n in range(count)])
    for plain in (message["text"], *texts(message, "plain_text")):
        assert not re.search(r"[<>\u202e\0]|@\w|\n#", plain)
    assert "&lt;!channel&gt;" in texts(message, "plain_text")[1]
    assert not any("loud" in marked for marked in texts(message, "mrkdwn"))
    assert message["mrkdwn"] is False


def test_a_trace_s_url_cannot_leave_its_link():
    message = render([alert("x", traces=("https://example.org/a?b=1&c=|x> <!here>",))])
    assert texts(message, "mrkdwn")[:2] == [
        "<https://example.com/gaps/aa11|Open the gap>",
        "<https://example.org/a?b=1&amp;c=%7Cx%3E%20%3C!here%3E|Trace 1>",
    ]


@pytest.mark.parametrize("count", [1, 100])
def test_a_message_stays_within_slack_s_limits(count):
    message = render([alert("&" * 5000, f"g{n}", ("https://t/" + "x" * 5000,)) for n in range(count)])
    assert len(message["blocks"]) <= 50
    assert len(texts(message, "plain_text")[0]) <= 150
    assert all(0 < len(text) <= 3000 for text in texts(message, "plain_text") + texts(message, "mrkdwn"))
    assert not re.search("&(?!amp;)", json.dumps(message))


def test_a_digest_leads_with_the_worst_and_counts_the_rest():
    alerts = [*(alert("mild", f"g{n}") for n in range(19)), alert("dire", severity=Severity.HIGH)]
    plain = texts(render(alerts), "plain_text")
    assert plain[0] == "Gaps: 20 confirmed"
    assert plain[1].startswith("Gap confirmed (high): “dire")
    assert plain[-1].startswith("And 5 more")
