"""Takes one endpoint's alerts from the outbox in order, posts them, and acts on the answers."""

import base64
import hmac
import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC
from email.utils import parsedate_to_datetime

import httpx2
from tenacity import RetryCallState, Retrying, retry_if_exception_type, wait_exponential_jitter

from openworld.flows.sinks.webhooks.endpoints import Endpoint
from openworld.flows.store.queues.outbox import Entry, Fate, Outbox
from openworld.schemas.base import derive_id
from openworld.schemas.config import WebhooksConfig
from openworld.schemas.errors import OpenworldError
from openworld.schemas.time import DAY, HOUR, Seconds

DIGEST_ALERTS = 100  # bounds a message at some hundreds of kilobytes
_PAUSES = wait_exponential_jitter(max=300, jitter=0.1)  # seconds, from 1. A new run tries at once
_REFUSALS = (400, 413, 422)  # the fault lies in this message, so sending it again would only block the next
# Slack's answers that no retry cures. Only these are ever quoted, since another body may hold the URL.
_SLACK_ENDINGS = (
    *(b"action_prohibited", b"channel_is_archived", b"channel_not_found", b"invalid_token"),
    *(b"no_active_hooks", b"no_service", b"no_team", b"team_disabled"),
)

_log = logging.getLogger("openworld")
# The library logs each request with its whole URL, which is all that guards a Slack channel.
_posting = threading.local()
logging.getLogger(httpx2.__name__).addFilter(lambda _: not getattr(_posting, "now", False))


@dataclass
class Sender:
    endpoint: Endpoint
    outbox: Outbox
    config: WebhooksConfig
    clock: Callable[[], Seconds]
    _stopped: bool = False  # a new run tries once more, since someone may have mended the endpoint

    def deliver(self, sleep: Callable[[Seconds], None], *, hurry: bool = False) -> None:
        """Send all that is pending, unless `sleep` raises. With `hurry`, nothing waits for a digest."""
        is_fault = retry_if_exception_type(OpenworldError)  # of the endpoint, or of the store
        retrying = Retrying(sleep=sleep, wait=_PAUSES, retry=is_fault, before_sleep=self._warn)
        while retrying(self._send_next, sleep, hurry):
            pass

    def _warn(self, state: RetryCallState) -> None:
        if state.outcome and (state.attempt_number == 1 or state.upcoming_sleep == _PAUSES.max):
            cause = state.outcome.exception()
            _log.warning("the %s webhook failed, and will be tried again: %s", self.endpoint.name, cause)

    def _send_next(self, sleep: Callable[[Seconds], None], hurry: bool) -> bool:
        """Wait for the next message's time, and make one attempt. Return False if there is no message."""
        wait, hours = 0.0, self.config.give_up_hours
        while True:
            sleep(wait)
            now = self.clock()
            if count := self.outbox.expire(now, hours * HOUR):
                _log.warning(
                    "gave up on %d webhook alert(s) that could not be delivered in %g hours", count, hours
                )
            entries = self.outbox.pending(self.endpoint.name, DIGEST_ALERTS)
            if not entries or self._stopped:
                return False
            if (message_id := entries[0].message_id) is None:
                wait = self._compose(entries, now, hurry)
            elif (wait := (entries[0].not_before or 0) - now) <= 0:
                self._send(message_id, [entry for entry in entries if entry.message_id == message_id])
                return True

    def _compose(self, entries: Sequence[Entry], now: Seconds, hurry: bool) -> Seconds:
        """Fix the next message, so that each attempt has the same id and body. Or say how long to wait."""
        if dismissed := self.outbox.dismissed(entries):
            self.outbox.settle(dismissed, Fate.DISMISSED, now)
            return 0
        allowed, window = self.config.digest_after, self.config.digest_seconds
        recent = self.outbox.delivery_times(self.endpoint.name, now - window)
        if len(recent) + len(entries) <= allowed:
            entries = entries[:1]
        elif len(recent) >= allowed and len(entries) < DIGEST_ALERTS and not hurry:
            return recent[-allowed] + window - now
        ids = [entry.alert.id for entry in entries]
        self.outbox.bundle(entries, ids[0] if len(ids) == 1 else derive_id(*ids))
        return 0

    def _send(self, message_id: str, entries: Sequence[Entry]) -> None:
        name = self.endpoint.name
        answer, start = self._post(
            message_id, self.endpoint.render(message_id, [each.alert for each in entries])
        )
        cause = f"HTTP {answer.status_code}"
        if start in _SLACK_ENDINGS or answer.status_code == httpx2.codes.GONE:
            cause += f", {start.decode() if start in _SLACK_ENDINGS else 'gone'}"
            self.outbox.stop(name, self.endpoint.url_digest, cause)
            self._stopped = True
            _log.warning("the %s webhook is stopped until the next run: %s", name, cause)
        elif answer.is_success or answer.status_code in _REFUSALS:
            self.outbox.resume(name)
            self.outbox.settle(entries, Fate.DELIVERED if answer.is_success else Fate.REFUSED, self.clock())
            if not answer.is_success:
                _log.warning("the %s webhook refused message %s for good: %s", name, message_id, cause)
        else:
            if (until := retry_at(answer.headers.get("retry-after", ""), self.clock())) is not None:
                self.outbox.postpone(entries, until)
            raise OpenworldError(f"{cause}, and redirects are not followed" if answer.is_redirect else cause)

    def _post(self, message_id: str, body: bytes) -> tuple[httpx2.Response, bytes]:
        """Return the answer, and the first piece of a client error's body. A long one is never read."""
        sent, timeout, start = int(self.clock()), self.config.timeout_seconds, b""
        headers = {
            "content-type": "application/json",
            "accept-encoding": "identity",
            "user-agent": "openworld",
            "webhook-id": message_id,
            "webhook-timestamp": str(sent),
        }
        if self.endpoint.keys:
            headers["webhook-signature"] = sign(self.endpoint.keys, message_id, sent, body)
        _posting.now = True
        try:
            with httpx2.stream(
                "POST", self.endpoint.url, content=body, headers=headers, timeout=timeout
            ) as answer:
                with suppress(httpx2.TransportError):  # the status still says what to do
                    start = next(answer.iter_raw(), b"") if answer.is_client_error else b""
                return answer, start.strip()
        except httpx2.TimeoutException:
            raise OpenworldError(f"no answer in {timeout:g} s") from None
        except httpx2.ConnectError as error:
            raise OpenworldError(f"cannot connect: {error}") from None
        except Exception as error:  # its text may quote the URL
            raise OpenworldError(type(error).__name__) from None
        finally:
            _posting.now = False


def sign(keys: Sequence[bytes], message_id: str, sent: int, body: bytes) -> str:
    """The Standard Webhooks signature. There is one per key, so that keys can be rotated."""
    content = f"{message_id}.{sent}.".encode() + body
    return " ".join(f"v1,{base64.b64encode(hmac.digest(key, content, 'sha256')).decode()}" for key in keys)


def retry_at(header: str, now: Seconds) -> Seconds | None:
    """Read Retry-After, which is a number of seconds or a date. It may ask for up to a day."""
    try:
        if header.replace(".", "", 1).isdecimal():
            return now + min(float(header), DAY)
        date = parsedate_to_datetime(header)
        return min(date.replace(tzinfo=date.tzinfo or UTC).timestamp(), now + DAY)
    except (ValueError, OverflowError):
        return None
