"""Kafka clients made from the settings, and their faults as one line without secrets."""

import logging
import math
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from threading import Condition, Lock
from typing import Any, TypeVar

from cachetools import TLRUCache, cached
from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition

from openworld.flows.kafka.address import Address
from openworld.flows.system.disk import read_secret
from openworld.flows.system.waiting import keep_trying
from openworld.schemas.base import Value
from openworld.schemas.config import KafkaConfig
from openworld.schemas.errors import OpenworldError, UsageError

_log = logging.getLogger("openworld")
_native_log = logging.Logger("librdkafka")  # outside the tree of loggers: its lines may quote a secret
_native_log.addHandler(logging.NullHandler())

_FIRST_CONTACT_SECONDS = 10  # a mistyped address should fail sooner than an outage
_RETRY_SECONDS = 0.25
_MILLISECONDS_FROM = 1e11  # as seconds it is the year 5138, and as milliseconds 1973
# Exact counts rest on these, so the settings may not change them.
_CONSUMER_RULES = {
    "auto.offset.reset": "error",
    "enable.auto.commit": "false",
    "enable.auto.offset.store": "false",
    "enable.partition.eof": "true",
}
_PRODUCER_RULES = {"enable.idempotence": "true", "acks": "all"}
_RESERVED = {
    *_CONSUMER_RULES,
    *_PRODUCER_RULES,
    *("bootstrap.servers", "metadata.broker.list", "group.id", "request.required.acks", "transactional.id"),
}
_CONSUMER_DEFAULTS = {
    "queued.max.messages.kbytes": "4096",  # read ahead, per partition: memory against round trips
    "fetch.queue.backoff.ms": "20",
    "fetch.wait.max.ms": "100",  # a request for offsets waits behind an idle fetch
}
_PRODUCER_DEFAULTS = {
    "queue.buffering.max.kbytes": "16384",  # unconfirmed events: memory against throughput
    "partitioner": "murmur2_random",  # as Java's clients place a key
    "allow.auto.create.topics": "false",  # a mistyped name must be an error
}
_REGISTRY = "schema.registry."
_REGISTRY_PREFIXES = (_REGISTRY, "basic.auth.", "bearer.auth.")  # as Java's clients name them
_REMEDIES = {
    KafkaError.UNKNOWN_TOPIC_OR_PART: "Check the topic's name, or create it",
    KafkaError.TOPIC_AUTHORIZATION_FAILED: "Check the topic's name and its ACLs",
    KafkaError.GROUP_AUTHORIZATION_FAILED: "Allow this user to read that group, or change kafka.group",
    KafkaError.UNKNOWN_MEMBER_ID: "Other consumers are using that group: change kafka.group",
}

_Answer = TypeVar("_Answer")
_Client = TypeVar("_Client", Consumer, Producer)


class Topic(Value, frozen=True):
    cluster_id: str
    partition_count: int


def persist(request: Callable[[float], _Answer], seconds: float) -> _Answer:
    """Repeat a request for this long, unless it is denied. It is given the seconds that are left."""
    deadline = time.monotonic() + seconds
    return keep_trying(
        lambda: request(max(deadline - time.monotonic(), _RETRY_SECONDS)),
        KafkaException,
        lambda error: error.args[0].code() != KafkaError.TOPIC_AUTHORIZATION_FAILED,
        seconds=seconds,
        pause=_RETRY_SECONDS,
    )


class Clients:
    def __init__(self, address: Address, config: KafkaConfig) -> None:
        self.address = address
        self.config = config
        self._properties = dict(config.properties)
        for name, path in config.property_files.items():
            self._properties[name] = read_secret(Path(path), f"kafka.property_files.{name}")
        if reserved := sorted(_RESERVED & set(self._properties)):
            raise UsageError(f"kafka.properties: openworld sets {reserved[0]} itself, so remove it")
        self._secrets = [
            value
            for name, value in self._properties.items()
            if value and (config.is_secret(name) or name in config.property_files)
        ]
        self.registry_properties = {
            name.removeprefix(_REGISTRY): self._properties.pop(name)
            for name in list(self._properties)
            if name.startswith(_REGISTRY_PREFIXES)
        }
        self._choose_registry_login()
        self._token = self._token_provider(config.token_provider) if config.token_provider else None
        self._last_trouble = ""
        self._uncommitted: set[int] = set()  # partitions whose last commit failed
        self.unanswered: set[int] = set()  # partitions whose last commit is under way
        self._commit_lock = Lock()  # consumers close on threads of their own

    def consumer(self) -> Consumer:
        own = {"group.id": self.config.group, "on_commit": self._committed}
        return self._make(Consumer, _CONSUMER_DEFAULTS, _CONSUMER_RULES | own)

    def producer(self) -> Producer:
        timeout = {"message.timeout.ms": str(round(self.config.timeout_seconds * 1000))}
        return self._make(Producer, _PRODUCER_DEFAULTS | timeout, _PRODUCER_RULES)

    def find_topic(self, client: Consumer | Producer) -> Topic:
        """Describe the topic at the start of a run. One that is being created gets a moment."""
        seconds = min(self.config.timeout_seconds, _FIRST_CONTACT_SECONDS)
        try:
            return persist(partial(self.describe, client), seconds)
        except KafkaException as error:
            client.poll(0)  # delivers the reason, such as a refused password
            raise self.fault("reach", error.args[0]) from None

    def describe(self, client: Consumer | Producer, seconds: float) -> Topic:
        metadata = client.list_topics(self.address.topic, timeout=seconds)
        topic = metadata.topics[self.address.topic]
        if topic.error:
            raise KafkaException(topic.error)
        return Topic(metadata.cluster_id or "", len(topic.partitions))

    def fault(self, action: str, error: KafkaError) -> OpenworldError:
        cause = error.str()
        if self._last_trouble and error.code() < 0:  # the client's own errors say little
            cause = f"{cause}; last seen: {self._last_trouble}"
        elif remedy := _REMEDIES.get(error.code()):
            cause = f"{cause.rstrip('.')}. {remedy}"
        return OpenworldError(f"cannot {action} {self.address}: {self.without_secrets(cause)}")

    def note_commit(self, index: int, error: KafkaError | None) -> None:
        """Warn when commits begin to fail, and not for each partition or snapshot."""
        group = self.config.group
        with self._commit_lock:
            self.unanswered.discard(index)
            failing = self._uncommitted
            self._uncommitted = failing | {index} if error else failing - {index}
            if error and not failing:
                fault = self.fault(f"commit to the group {group} the offsets of", error)
                _log.warning("%s. No outcome is lost, but lag tools will show old offsets.", fault)
            elif failing and not self._uncommitted:
                _log.info("The group %s takes the offsets of %s again.", group, self.address)

    def without_secrets(self, text: str) -> str:
        for secret in sorted(self._secrets, key=len, reverse=True):
            text = text.replace(secret, "***")
        return " ".join(text.split())

    def _committed(self, error: KafkaError | None, places: list[TopicPartition]) -> None:
        for place in places:
            self.note_commit(place.partition, error or place.error)

    def _choose_registry_login(self) -> None:
        """Java's clients need this property, so it comes with copied settings. Python's does not know it."""
        source = self.registry_properties.pop("basic.auth.credentials.source", "USER_INFO").upper()
        if source == "SASL_INHERIT":
            login = (self._properties.get(f"sasl.{name}", "") for name in ("username", "password"))
            self.registry_properties["basic.auth.user.info"] = ":".join(login)
        elif source not in ("USER_INFO", "URL"):
            raise UsageError("kafka.properties: basic.auth.credentials.source is USER_INFO or SASL_INHERIT")

    def _token_provider(self, name: str) -> Callable[[], tuple[str, float]]:
        """Each partition has its own client, and they share a token for the first half of its life."""
        properties = self._properties
        protocol = properties.setdefault("security.protocol", "sasl_ssl")
        mechanism = properties.setdefault("sasl.mechanism", properties.pop("sasl.mechanisms", "OAUTHBEARER"))
        if not protocol.lower().startswith("sasl_") or mechanism != "OAUTHBEARER":
            raise UsageError(
                "kafka.token_provider needs SASL with OAUTHBEARER: "
                "remove security.protocol and sasl.mechanism from [kafka.properties]"
            )
        try:
            function = resolve_name(name)
        except Exception as error:  # importing runs the user's code
            raise UsageError(
                f"kafka.token_provider: cannot import {name} as MODULE:FUNCTION: {error}"
            ) from None
        ask = partial(function, *filter(None, [properties.get("sasl.oauthbearer.config")]))
        half_life = TLRUCache[Any, Any](1, lambda _, token, now: (now + token[1]) / 2, time.time)
        return cached(half_life, condition=Condition())(partial(self._new_token, ask))

    def _new_token(self, ask: Callable[[], object]) -> tuple[str, float]:
        """Return a token, and when it expires in epoch seconds."""
        try:
            answer = ask()
        except Exception as error:
            cause = self.without_secrets(f"{type(error).__name__}: {error}")
            raise OpenworldError(f"kafka.token_provider failed: {cause}") from None
        match answer:
            case [str(token), int(expiry) | float(expiry)] if token and math.isfinite(expiry):
                if (seconds := expiry / (1000 if expiry > _MILLISECONDS_FROM else 1)) > time.time():
                    return token, seconds
        raise OpenworldError(
            "kafka.token_provider must return a token and the future time when it expires, "
            "in epoch seconds or milliseconds"
        )

    def _renew_token(self, _argument: str | None) -> tuple[str, float]:
        """librdkafka calls it on a thread of its own, and again 10 seconds after a failure."""
        assert self._token
        try:
            return self._token()
        except OpenworldError as error:
            _log.warning("%s. Trying again.", error)
            raise

    def _make(
        self, kind: Callable[[dict[str, Any]], _Client], defaults: Mapping[str, str], rules: Mapping[str, Any]
    ) -> _Client:
        own = {"bootstrap.servers": self.address.brokers, "error_cb": self._note, "logger": _native_log}
        if self._token:
            self._token()  # or the client would wait 10 seconds, and not say why it failed
            own["oauth_cb"] = self._renew_token
        try:
            return kind({"client.id": "openworld", **defaults, **self._properties, **rules, **own})
        except (KafkaException, TypeError, ValueError) as error:
            cause = error.args[0].str() if isinstance(error, KafkaException) else str(error)
            raise UsageError(f"kafka.properties: {self.without_secrets(cause)}") from None

    def _note(self, error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._last_trouble = error.str()
            _log.debug("%s: %s", self.address, self.without_secrets(error.str()))
