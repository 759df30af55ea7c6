"""The settings in force, as anyone may see them."""

from pathlib import Path
from typing import Any

import msgspec
from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError

from openworld.flows.embedding import choose_pipeline
from openworld.flows.kafka.address import is_kafka
from openworld.flows.state.folder import stored_pipeline
from openworld.schemas.config import Config

_HIDDEN = "***"
_SECRET_WORDS = ("pass", "pwd", "secret", "token", "key")


def public_settings(config: Config, state: Path) -> dict[str, dict[str, Any]]:
    pipeline = choose_pipeline(config.embedding, stored_pipeline(state))
    settings: dict[str, dict[str, Any]] = msgspec.to_builtins(config)
    settings["embedding"] |= {
        "backend": pipeline.backend,
        "model": pipeline.model,
        "mask": bool(pipeline.masking),
        "precision": pipeline.precision,
        "prefix": pipeline.prefix,
    }
    if url := settings["store"]["url"]:
        settings["store"]["url"] = _without_secrets(url)
    for name in ("url", "secret", "slack_url"):
        settings["webhooks"][name] = settings["webhooks"][name] and _HIDDEN
    for name in filter(config.kafka.is_secret, config.kafka.properties):
        settings["kafka"]["properties"][name] = _HIDDEN
    for stream, places in settings["sinks"].items():
        settings["sinks"][stream] = [_HIDDEN if is_kafka(p) and {*"@?"} & {*p} else p for p in places]
    for name in ("read_token", "intake_token", "triage_token"):
        settings["server"][name] = settings["server"][name] and _HIDDEN
    return settings


def _without_secrets(url: str) -> str:
    try:
        parsed = make_url(url)
    except (ArgumentError, ValueError):
        return _HIDDEN
    # An unescaped @ in a password would leave its tail in the host.
    if url.count("@") > 1 or "@" in url.partition("?")[2]:
        return f"{parsed.drivername}://{_HIDDEN}"
    secret = [name for name in parsed.query if any(word in name.lower() for word in _SECRET_WORDS)]
    return parsed.difference_update_query(secret).render_as_string(hide_password=True)
