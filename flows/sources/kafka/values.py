"""A message's value as records, with or without the framing that a schema registry's serializers add."""

from functools import partial
from uuid import UUID

from confluent_kafka import Message

from openworld.flows.formats.jsonl import is_json
from openworld.flows.formats.parser import parse_message
from openworld.flows.formats.rejects import reject
from openworld.flows.kafka.clients import Clients
from openworld.schemas.config import Config
from openworld.schemas.errors import BadRecordError
from openworld.schemas.outcome import Origin, Reject
from openworld.schemas.records import Record
from openworld.schemas.time import Seconds

_HEADER = "__value_schema_id"  # newer serializers can put the framing here
_ID_END = 5  # a zero, then the schema's id
_GUID_END = 17  # in the header only: a one, then the schema's GUID
_NEEDS_REGISTRY = "the message seems to be Avro or Protobuf: set schema.registry.url in [kafka.properties]"


class ValueParser:
    def __init__(self, clients: Clients, config: Config, format: str | None) -> None:
        self._parse = partial(parse_message, config=config, format=format, unknown_scales=set())
        self._registry = None
        if clients.registry_properties:
            from openworld.flows.sources.kafka.registry import Registry  # slow to import

            self._registry = Registry(clients, config.limits.record_bytes)

    def parse(self, message: Message, origin: Origin, *, sent: Seconds, now: Seconds) -> list[Record]:
        value = message.value()
        if value is None:
            return [reject(origin, "the message is a tombstone: it has no value", b"")]
        parse = partial(self._parse, origin=origin, default_time=sent, now=now)
        schema_id, body = _unframed(message, value)
        if schema_id is None:
            return parse(value) if value.strip() else [reject(origin, "the message is empty", value)]
        if body.startswith((b"{", b"[")) and is_json(body):
            return parse(body)
        # Neither redaction nor `forget` could search undecoded bytes, so a reject keeps none of them.
        if self._registry:
            try:
                return parse(self._registry.as_json(schema_id, body))
            except BadRecordError as error:
                return [reject(origin, str(error), b"")]
        records = parse(value)  # OTLP after its length, and UTF-16, may start with a zero too
        usable = any(not isinstance(record, Reject) for record in records)
        return records if usable else [reject(origin, _NEEDS_REGISTRY, b"")]

    def close(self) -> None:
        if self._registry:
            self._registry.close()


def _unframed(message: Message, value: bytes) -> tuple[int | UUID | None, bytes]:
    header = dict(message.headers() or ()).get(_HEADER)
    if isinstance(header, bytes):
        value = header + value
        if header.startswith(b"\1") and len(header) >= _GUID_END:
            return UUID(bytes=header[1:_GUID_END]), value[_GUID_END:]
    if value.startswith(b"\0") and len(value) > _ID_END:
        return int.from_bytes(value[1:_ID_END]), value[_ID_END:]
    return None, value
