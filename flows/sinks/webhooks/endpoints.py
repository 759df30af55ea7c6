"""Where messages go. An endpoint's URL is a secret as much as its keys are, so no error quotes either."""

import base64
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

from openworld.flows.sinks.webhooks import slack
from openworld.flows.system.disk import read_secret
from openworld.schemas.base import derive_id
from openworld.schemas.config import WebhooksConfig
from openworld.schemas.errors import UsageError
from openworld.schemas.events import ALERT_VERSION, Alert

_MIN_KEY_BYTES = 24  # the least that Standard Webhooks allows
_MAKE_KEY = 'make one with: echo "whsec_$(openssl rand -base64 32)"'


@dataclass(frozen=True)
class Endpoint:
    name: str  # stands for it in the outbox and the log
    render: Callable[[str, Sequence[Alert]], bytes]  # a message's body, from its id and its alerts
    url: str = field(repr=False)
    keys: tuple[bytes, ...] = field(default=(), repr=False)

    @property
    def url_digest(self) -> str:
        return derive_id(self.url)


def load_endpoints(config: WebhooksConfig) -> list[Endpoint]:
    dashboard = config.dashboard_url and _checked(config.dashboard_url, "dashboard_url").rstrip("/")
    endpoints = []
    if url := _secret(config, "url"):
        render = partial(_as_json, dashboard=dashboard)
        endpoints.append(Endpoint("json", render, _checked(url, "url"), _keys(_secret(config, "secret"))))
    if url := _secret(config, "slack_url"):
        render = partial(slack.render, dashboard=dashboard)
        endpoints.append(Endpoint("slack", render, _checked(url, "slack_url")))
    return endpoints


def _as_json(message_id: str, alerts: Sequence[Alert], *, dashboard: str | None) -> bytes:
    """Return one alert, or a digest of several, in the envelope that Standard Webhooks recommends."""

    def envelope(id_: str, type_: str, time: object, **data: object) -> dict[str, object]:
        return {"id": id_, "type": type_, "timestamp": time, "schema_version": ALERT_VERSION, "data": data}

    def message(alert: Alert) -> dict[str, object]:
        gap, link = alert.gap, dashboard and f"{dashboard}/gaps/{alert.gap.id}"
        summary = {name: getattr(gap, name) for name in ("title", "kind", "subject", "verdict_source")}
        details = {"severity": alert.severity, "link": link, "traces": alert.traces, "gap": gap}
        return envelope(alert.id, alert.type, alert.time, **summary, **details)

    messages = list(map(message, alerts))
    digest = envelope(message_id, "digest", max(alert.time for alert in alerts), messages=messages)
    return msgspec.json.encode(digest if len(messages) > 1 else messages[0])


def _secret(config: WebhooksConfig, name: str) -> str:
    given: str | None = getattr(config, name)
    file: str | None = getattr(config, f"{name}_file")
    if given and file:
        raise UsageError(f"webhooks.{name} and webhooks.{name}_file are both set: keep one")
    return (read_secret(Path(file), f"webhooks.{name}_file") if file else given or "").strip()


def _checked(url: str, name: str) -> str:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or not url.isprintable() or " " in url:
        raise UsageError(f"webhooks.{name} must be one URL that starts with https:// or http://")
    return url


def _keys(secrets: str) -> tuple[bytes, ...]:
    if not secrets:
        raise UsageError(
            f"webhooks.url needs webhooks.secret or webhooks.secret_file to sign with; {_MAKE_KEY}"
        )
    try:
        keys = tuple(base64.b64decode(each.removeprefix("whsec_"), validate=True) for each in secrets.split())
    except ValueError:
        keys = (b"",)
    if min(map(len, keys)) < _MIN_KEY_BYTES:
        raise UsageError(f"webhooks.secret must be {_MIN_KEY_BYTES} bytes or more in base64; {_MAKE_KEY}")
    return keys
