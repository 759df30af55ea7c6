"""One signed attempt to post a message, and what its answer means."""

import base64
import hmac
import logging
import threading
import time
from collections.abc import Sequence
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import NamedTuple

import httpx2

from openworld.flows.sinks.webhooks.endpoints import Endpoint
from openworld.schemas.time import DAY, Seconds

_REFUSALS = (400, 413, 422)  # the fault lies in this message, so sending it again would only block the next
_GONE = 410
# Slack's answers that no retry cures. Only these are ever quoted, since another body may hold the URL.
_SLACK_ENDINGS = (
    "action_prohibited",
    "channel_is_archived",
    "channel_not_found",
    "invalid_token",
    "no_active_hooks",
    "no_service",
    "no_team",
    "team_disabled",
)
_LONGEST_WAIT = DAY  # that an endpoint can ask for

# The library logs each request with its whole URL, which is all that guards a Slack channel.
_posting = threading.local()
logging.getLogger(httpx2.__name__).addFilter(lambda _: not getattr(_posting, "now", False))


class Failure(NamedTuple):
    cause: str  # safe to log
    final: bool = False
    retry_at: Seconds | None = None
    gone: bool = False  # the endpoint will take no message at all


def post(endpoint: Endpoint, message_id: str, body: bytes, timeout: Seconds) -> Failure | None:
    sent = int(time.time())
    headers = {
        "content-type": "application/json",
        "accept-encoding": "identity",
        "user-agent": "openworld",
        "webhook-id": message_id,
        "webhook-timestamp": str(sent),
    }
    if endpoint.keys:
        headers["webhook-signature"] = sign(endpoint.keys, message_id, sent, body)
    _posting.now = True
    try:
        # A stream, so that a long answer is never read.
        with httpx2.stream(
            "POST", endpoint.url, content=body, headers=headers, timeout=timeout, follow_redirects=False
        ) as answer:
            if answer.is_success:
                return None
            status = answer.status_code
            if (ending := _slack_ending(answer)) or status == _GONE:
                return Failure(f"HTTP {status}, {ending or 'gone'}", gone=True)
            cause = f"HTTP {status}{', and redirects are not followed' if 300 <= status < 400 else ''}"
            return Failure(
                cause, status in _REFUSALS, retry_at(answer.headers.get("retry-after", ""), time.time())
            )
    except httpx2.TimeoutException:
        return Failure(f"no answer in {timeout:g} s")
    except httpx2.ConnectError as error:
        return Failure(f"cannot connect: {error}")
    except Exception as error:  # its text may quote the URL
        return Failure(type(error).__name__)
    finally:
        _posting.now = False


def _slack_ending(answer: httpx2.Response) -> str | None:
    """Read the first piece of a client error's body, as it was sent."""
    try:
        start = next(answer.iter_raw(), b"") if answer.is_client_error else b""
    except httpx2.TransportError:  # the status still says what to do
        return None
    return next((ending for ending in _SLACK_ENDINGS if start.strip() == ending.encode()), None)


def sign(keys: Sequence[bytes], message_id: str, sent: int, body: bytes) -> str:
    """The Standard Webhooks signature. There is one per key, so that keys can be rotated."""
    content = f"{message_id}.{sent}.".encode() + body
    return " ".join(f"v1,{base64.b64encode(hmac.digest(key, content, 'sha256')).decode()}" for key in keys)


def retry_at(header: str, now: Seconds) -> Seconds | None:
    """Read Retry-After, which is a number of seconds or a date."""
    try:
        if header.replace(".", "", 1).isdecimal():
            asked = now + float(header)
        else:
            date = parsedate_to_datetime(header)
            asked = date.replace(tzinfo=date.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None
    return min(asked, now + _LONGEST_WAIT)
