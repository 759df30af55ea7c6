"""The JSON message, in the envelope that Standard Webhooks recommends."""

from collections.abc import Sequence

import msgspec

from openworld.schemas.alerts import ALERT_VERSION, Alert


def render(message_id: str, alerts: Sequence[Alert], *, dashboard: str | None) -> bytes:
    messages = [_message(alert, dashboard) for alert in alerts]
    if len(messages) == 1:
        return msgspec.json.encode(messages[0])
    return msgspec.json.encode(
        {
            "id": message_id,
            "type": "digest",
            "timestamp": max(alert.time for alert in alerts),
            "schema_version": ALERT_VERSION,
            "data": {"messages": messages},
        }
    )


def _message(alert: Alert, dashboard: str | None) -> dict[str, object]:
    return {
        "id": alert.id,
        "type": alert.type,
        "timestamp": alert.time,
        "schema_version": ALERT_VERSION,
        "data": {
            "title": alert.gap.title,
            "kind": alert.gap.kind,
            "subject": alert.gap.subject,
            "verdict_source": alert.gap.verdict_source,
            "severity": alert.severity,
            "link": dashboard and f"{dashboard}/gaps/{alert.gap.id}",
            "traces": alert.traces,
            "gap": alert.gap,
        },
    }
