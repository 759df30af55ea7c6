"""Confluent's Schema Registry. A fault of a message is a `BadRecordError`, and one of the registry is not."""

import re
import time
from collections.abc import Callable
from functools import lru_cache, partial
from http import HTTPStatus
from uuid import UUID

import httpx2
import msgspec
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.error import SchemaRegistryError

from openworld.flows.formats.frames import too_long
from openworld.flows.kafka.clients import Clients
from openworld.flows.sources.kafka.decoders import AvroDecoder, ProtobufDecoder
from openworld.flows.sources.kafka.watcher import Outage
from openworld.schemas.errors import BadRecordError, OpenworldError, UsageError

_NOT_REGISTERED = (40401, 40402, 40403)  # the registry's codes for a subject, a version and a schema
_SUBJECT_DENIED = 40301
_BUSY = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
_ANSWER_SECONDS = 10
_RETRY_SECONDS = 0.5
_KEPT_SCHEMAS = 1_000
_FORM = "serialized"  # Protobuf as a descriptor, which needs no compiler. The other types ignore it
_BASE64 = re.compile(r"[A-Za-z0-9+/=\s]*")


class Registry:
    def __init__(self, clients: Clients, record_bytes: int) -> None:
        self._clients = clients
        self._record_bytes = record_bytes
        if "@" in clients.registry_properties.get("url", ""):  # the HTTP client logs its URLs
            raise UsageError(
                "kafka.properties: move the login in schema.registry.url to basic.auth.user.info"
            )
        own = {"max.retries": 0, "timeout": min(clients.config.timeout_seconds, _ANSWER_SECONDS)}
        try:
            self._client = SchemaRegistryClient({**clients.registry_properties, **own})
        except (OSError, TypeError, ValueError) as error:
            cause = clients.without_secrets(str(error))
            raise UsageError(f"kafka.properties, for the schema registry: {cause}") from None
        self._decoder = lru_cache(_KEPT_SCHEMAS)(self._make_decoder)

    def as_json(self, schema_id: int | UUID, body: bytes) -> bytes:
        decoder = self._decoder(schema_id)
        if decoder is None:
            return body
        if len(body) > self._record_bytes:
            raise BadRecordError(too_long("message", self._record_bytes, "record_bytes"))
        try:
            return msgspec.json.encode(decoder.decode(body), enc_hook=str)
        except Exception as error:  # on damaged bytes, the two libraries raise errors of many kinds
            raise BadRecordError(f"the message does not fit its schema {schema_id}: {error}") from None

    def close(self) -> None:
        self._client.close()

    def _make_decoder(self, schema_id: int | UUID) -> AvroDecoder | ProtobufDecoder | None:
        if isinstance(schema_id, UUID):
            request = partial(self._client.get_schema_by_guid, str(schema_id), fmt=_FORM)
        else:
            request = partial(self._by_id, schema_id)
        schema = self._ask(f"schema {schema_id}", request)
        if schema.schema_type == "JSON":
            return None
        is_protobuf, sources = schema.schema_type == "PROTOBUF", self._sources(str(schema_id), schema, set())
        if is_protobuf and not all(_BASE64.fullmatch(text) for _, text in sources):
            raise OpenworldError(
                f"cannot read {self._clients.address}: the schema registry gave schema {schema_id} as .proto "
                f"text. Protobuf needs a registry that supports format={_FORM}"
            )
        try:
            return ProtobufDecoder(sources) if is_protobuf else AvroDecoder(sources, self._record_bytes)
        except Exception as error:
            raise BadRecordError(f"the message's schema {schema_id} cannot be used: {error}") from None

    def _sources(self, name: str, schema: Schema, seen: set[str]) -> list[tuple[str, str]]:
        """Return the schema's name and text, after those of all that it refers to."""
        sources = []
        for reference in schema.references or ():
            if (other := str(reference.name)) not in seen:
                seen.add(other)
                request = partial(self._version, str(reference.subject), reference.version or 1)
                sources += self._sources(other, self._ask(f"the schema of {other}", request), seen)
        return [*sources, (name, schema.schema_str or "")]

    def _by_id(self, schema_id: int) -> Schema:
        """Each schema context numbers its schemas anew, and the subject tells the registry which is meant."""
        try:
            return self._client.get_schema(schema_id, f"{self._clients.address.topic}-value", fmt=_FORM)
        except SchemaRegistryError as error:
            if error.error_code not in (*_NOT_REGISTERED, _SUBJECT_DENIED):
                raise
        return self._client.get_schema(schema_id, fmt=_FORM)  # the producer names its subjects otherwise

    def _version(self, subject: str, version: int) -> Schema:
        return self._client.get_version(subject, version, deleted=True, fmt=_FORM).schema

    def _ask(self, wanted: str, request: Callable[[], Schema]) -> Schema:
        outage = Outage(self._clients.config)
        while True:
            began = time.monotonic()
            try:
                return request()
            except SchemaRegistryError as error:
                if error.error_code in _NOT_REGISTERED:
                    raise BadRecordError(f"the schema registry does not have {wanted}") from None
                status = error.http_status_code
                cause, is_transient = f"HTTP status {status}", status >= 500 or status in _BUSY
            except Exception as error:  # a failed login or an answer that is no schema, too
                cause = f"{type(error).__name__}: {error}"
                is_transient = isinstance(error, httpx2.TransportError)
            cause = self._clients.without_secrets(cause)
            fault = f"cannot get {wanted} for {self._clients.address} from the schema registry: {cause}"
            if not is_transient:
                raise OpenworldError(fault)
            outage.tolerate(OpenworldError(fault), began)
            time.sleep(_RETRY_SECONDS)
