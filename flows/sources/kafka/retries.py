"""Which of a consumer's errors to wait out, and for how long."""

import time

from confluent_kafka import KafkaError

# librdkafka gets over these by itself, and the watcher ends an outage that lasts.
OUTAGE = (KafkaError._TRANSPORT, KafkaError._TIMED_OUT, KafkaError._ALL_BROKERS_DOWN, KafkaError._RESOLVE)
_DENIED = (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.CLUSTER_AUTHORIZATION_FAILED)
_QUIET_SECONDS = 5  # ten times librdkafka's pause before it repeats a fetch that failed


class FetchRetries:
    """librdkafka repeats a fetch that a broker has refused, at the same offset, for ever."""

    def __init__(self, patience: float) -> None:
        self._patience = patience
        self._last = 0.0
        self.since: float | None = None  # when the fetches began to fail

    def may_go_on(self, error: KafkaError, *, idle: bool) -> bool:
        # A negative code is the client's own. It skips a batch that it cannot decode, so it must not go on.
        if error.code() < KafkaError.UNKNOWN or error.code() in _DENIED:
            return False
        now = time.monotonic()
        # On an idle partition, silence is the only sign that a fetch has worked.
        if self.since is None or (idle and now - self._last > _QUIET_SECONDS):
            self.since = now
        self._last = now
        return now - self.since < self._patience
