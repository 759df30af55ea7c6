"""The Slack message. A record's text goes in `plain_text`, which has no markup and no mentions."""

import html
import re
from collections import Counter
from collections.abc import Sequence
from urllib.parse import quote

import msgspec

from openworld.flows.store import gap_name, ranking_rate
from openworld.operators.text.shares import percent
from openworld.schemas.events import Alert
from openworld.schemas.signals import VerdictSource

_Block = dict[str, object]

# Slack refuses a whole message for a longer text, or for over 50 blocks.
_HEADER_CHARACTERS, _SECTION_CHARACTERS = 150, 3000
_DIGEST_GAPS = 15  # two blocks each
_LINE_CHARACTERS = 490  # a section has up to six
_LISTED = 3  # examples, and causes
_UNSEEN = re.compile("[\0-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")  # controls, direction marks


def render(message_id: str, alerts: Sequence[Alert], *, dashboard: str | None) -> bytes:
    headline, blocks = _single(alerts[0], dashboard) if len(alerts) == 1 else _digest(alerts, dashboard)
    headline = _escaped(headline, _HEADER_CHARACTERS)
    return msgspec.json.encode(
        {
            "text": headline,  # for notifications
            "mrkdwn": False,
            "unfurl_links": False,
            "unfurl_media": False,
            "blocks": [{"type": "header", "text": _plain(headline)}, *blocks],
        }
    )


def _single(alert: Alert, dashboard: str | None) -> tuple[str, list[_Block]]:
    gap = alert.gap
    facts = [gap.description]
    if gap.context:
        facts.append(f"Context: {_context(alert)}")
    facts += [
        f"Goes with: {cause.kind} {cause.value}, in {percent(cause.share)} of its failures "
        f"and {percent(cause.baseline_share)} of other outcomes"
        for cause in gap.causes[:_LISTED]
    ]
    facts += [f"Suggested: {solution.description}" for solution in gap.solutions[:1]]
    examples = [f"“{example}”" for example in gap.examples[:_LISTED]]
    sections = [_section(lines) for lines in (facts, examples) if lines]
    return _headline(alert), [*sections, _links(alert, dashboard)]


def _digest(alerts: Sequence[Alert], dashboard: str | None) -> tuple[str, list[_Block]]:
    latest = {alert.gap.id: alert for alert in alerts}.values()
    worst_first = sorted(latest, key=_rank, reverse=True)
    blocks = []
    for alert in worst_first[:_DIGEST_GAPS]:
        lines = [_headline(alert), alert.gap.description, _context(alert)]
        blocks += [_section(lines), _links(alert, dashboard)]
    if len(worst_first) > _DIGEST_GAPS:
        blocks.append(_section([f"And {len(worst_first) - _DIGEST_GAPS} more: openworld gaps list"]))
    counts = Counter(alert.type.name.lower() for alert in alerts)
    return f"Gaps: {', '.join(f'{count} {verb}' for verb, count in counts.items())}", blocks


def _rank(alert: Alert) -> tuple[float, int, int]:
    return ranking_rate(alert.gap) or 0.0, alert.severity.rank, alert.gap.failure_count


def _headline(alert: Alert) -> str:
    inferred = ", inferred" if alert.gap.verdict_source is VerdictSource.INFERRED else ""
    return f"Gap {alert.type.name.lower()} ({alert.severity}{inferred}): {gap_name(alert.gap)}"


def _context(alert: Alert) -> str:
    return ", ".join(f"{key}={value}" for key, value in alert.gap.context.items())


def _links(alert: Alert, dashboard: str | None) -> _Block:
    gap_id = alert.gap.id
    parts = [_link(f"{dashboard}/gaps/{gap_id}", "Open the gap")] if dashboard else []
    parts += [_link(url, f"Trace {place}") for place, url in enumerate(alert.traces, 1)]
    fitting = [part for part in parts if len(part) <= _SECTION_CHARACTERS]
    texts = [*fitting, f"`openworld gaps show {gap_id}`"]
    return {
        "type": "context",
        "elements": [{"type": "mrkdwn", "text": text, "verbatim": True} for text in texts],
    }


def _link(url: str, label: str) -> str:
    """Percent-encoding takes away <, > and |, which would end the link or rename it."""
    return f"<{html.escape(quote(url, safe=':/?#[]@!$&()+,;=%', errors='replace'))}|{label}>"


def _section(lines: Sequence[str]) -> _Block:
    text = "\n".join(_escaped(line, _LINE_CHARACTERS) for line in lines if line)
    return {"type": "section", "text": _plain(text)}


def _plain(text: str) -> _Block:
    return {"type": "plain_text", "text": text, "emoji": False}


def _escaped(text: str, limit: int) -> str:
    """Return one line of at most `limit` characters, escaped, and never cut inside an escape."""
    # Other chat servers take this format too, and ping for a bare @name.
    line = html.escape(_UNSEEN.sub("", " ".join(text.split())), quote=False).replace("@", "@\u200b")
    return line if len(line) < limit else re.sub(r"(&\w*|@)$", "", line[: limit - 1]) + "…"
