"""Takes one endpoint's alerts from the outbox, in order: which to send next, and when to try again."""

import logging
import random
from collections.abc import Callable, Sequence

from openworld.flows.sinks.webhooks.client import post
from openworld.flows.sinks.webhooks.endpoints import Endpoint
from openworld.flows.store.queues.outbox import Entry, Fate, Outbox
from openworld.schemas.base import derive_id
from openworld.schemas.config import WebhooksConfig
from openworld.schemas.time import HOUR, Seconds

DIGEST_ALERTS = 100  # bounds a message at some hundreds of kilobytes
_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 300.0  # seconds between attempts. Each pause is twice the last

_log = logging.getLogger("openworld")


class Sender:
    def __init__(
        self, endpoint: Endpoint, outbox: Outbox, config: WebhooksConfig, clock: Callable[[], Seconds]
    ) -> None:
        self._endpoint = endpoint
        self._outbox = outbox
        self._config = config
        self._clock = clock
        self._pause = _FIRST_PAUSE
        self._resume_at = 0.0  # back-off is not stored: a new run tries at once
        self._hurried = False
        self._stopped = False  # a new run tries once more, since someone may have mended the endpoint

    def hurry(self) -> None:
        """The run is ending: hold nothing back for a digest, and start the back-off afresh."""
        self._hurried, self._pause, self._resume_at = True, _FIRST_PAUSE, 0.0

    def step(self) -> Seconds | None:
        """Make at most one attempt. Return the wait before the next step, or None if nothing is due."""
        now, hours = self._clock(), self._config.give_up_hours
        if expired := self._outbox.expire(now, hours * HOUR):
            _log.warning(
                "gave up on %d webhook alert(s) that could not be delivered in %g hours", expired, hours
            )
        entries = self._outbox.pending(self._endpoint.name, DIGEST_ALERTS)
        if not entries or self._stopped:
            return None
        first = entries[0]
        if (due := max(self._resume_at, first.not_before or 0)) > now:
            return due - now
        if first.message_id is None:
            return self._compose(entries, now)
        self._send(first.message_id, [entry for entry in entries if entry.message_id == first.message_id])
        return 0

    def _compose(self, entries: Sequence[Entry], now: Seconds) -> Seconds:
        """Fix the next message, so that every attempt has the same id and body, even in another run."""
        if dismissed := self._outbox.dismissed(entries):
            self._outbox.settle(dismissed, Fate.DISMISSED, now)
            return 0
        allowed, window = self._config.digest_after, self._config.digest_seconds
        recent = self._outbox.delivery_times(self._endpoint.name, now - window)
        if len(recent) + len(entries) <= allowed:
            entries = entries[:1]
        elif len(recent) >= allowed and len(entries) < DIGEST_ALERTS and not self._hurried:
            return recent[-allowed] + window - now
        ids = [entry.alert.id for entry in entries]
        self._outbox.bundle(entries, ids[0] if len(ids) == 1 else derive_id(*ids))
        return 0

    def _send(self, message_id: str, entries: Sequence[Entry]) -> None:
        endpoint = self._endpoint
        body = endpoint.render(message_id, [entry.alert for entry in entries])
        failure = post(endpoint, message_id, body, self._config.timeout_seconds)
        now = self._clock()
        if failure and failure.gone:
            self._outbox.stop(endpoint.name, endpoint.url_digest, failure.cause)
            self._stopped = True
            _log.warning("the %s webhook is stopped until the next run: %s", endpoint.name, failure.cause)
            return
        if failure is None or failure.final:
            self._outbox.resume(endpoint.name)
            self._outbox.settle(entries, Fate.REFUSED if failure else Fate.DELIVERED, now)
            self._pause = _FIRST_PAUSE
            if failure:
                _log.warning(
                    "the %s webhook refused message %s for good: %s", endpoint.name, message_id, failure.cause
                )
            return
        if failure.retry_at is not None:
            self._outbox.postpone(entries, failure.retry_at)
        if self._pause in (_FIRST_PAUSE, _LONGEST_PAUSE):
            _log.warning("the %s webhook failed, and will be tried again: %s", endpoint.name, failure.cause)
        self._resume_at = now + self._pause * random.uniform(0.8, 1)
        self._pause = min(2 * self._pause, _LONGEST_PAUSE)
