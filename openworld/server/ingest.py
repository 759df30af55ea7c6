"""Where the intake's routes hand in a request: turns, parsing, and the way into the inbox."""

import time
from collections.abc import Callable, Iterator
from typing import Any
from uuid import uuid4

import anyio
from litestar import Request
from msgspec.structs import replace

from openworld.flows.formats import Reading, traces
from openworld.flows.formats.decoder import Decoder
from openworld.flows.formats.jsonl import load_json
from openworld.flows.formats.parser import Parser
from openworld.flows.formats.protobuf import looks_like_otlp_protobuf
from openworld.flows.privacy.posted_records import BatchCodec
from openworld.flows.store.queues.inbox import Backlog, Inbox
from openworld.schemas.base import derive_id
from openworld.schemas.config import Config, InputConfig
from openworld.schemas.outcome import Origin
from openworld.schemas.records import Record
from openworld.schemas.time import Seconds
from openworld.server import bodies
from openworld.server.errors import RETRY, RefusalError

MOST_RECORDS = 10_000  # in one request, so that one is parsed, and read by the job, within seconds
_IN_FLIGHT = 32  # requests, each with its body in memory
_PARSERS = 2  # threads: one can parse while the other waits for the disk. More would only delay readers

Parse = Callable[[bytes, str, Seconds], list[Record]]  # from a body, the name of its source, and the time


class Ingester:
    def __init__(self, inbox: Inbox, config: Config) -> None:
        self._inbox = inbox
        # --map and --encoding describe the job's files, not what is posted.
        self._config = replace(config, input=InputConfig(date_order=config.input.date_order))
        self._codec = BatchCodec(config.privacy)
        self._parsers = anyio.CapacityLimiter(_PARSERS)
        self._in_flight = 0

    async def take(self, request: Request[Any, Any, Any], parse: Parse) -> list[Record]:
        """Return a request's records once they are on disk."""
        if self._in_flight >= _IN_FLIGHT:
            raise RefusalError(429, f"{_IN_FLIGHT} requests are being taken in already", {"Retry-After": "1"})
        self._in_flight += 1
        try:
            body, headers = await bodies.receive(request, self._config), request.headers
            details = headers.get("content-encoding", ""), headers.get("idempotency-key") or uuid4().hex
            return await anyio.to_thread.run_sync(self._store, body, *details, parse, limiter=self._parsers)
        finally:
            self._in_flight -= 1

    def parse_json(self, body: bytes, source: str, now: Seconds) -> list[Record]:
        """Read one value, an array or JSON Lines, as a file of them would be."""
        first = body.lstrip(b"\xef\xbb\xbf \t\r\n")[:1]
        if not first:
            raise RefusalError(400, 'the body is empty: send a record, such as {"text": "..."}')
        format = None if first in b"{[" else "jsonl"
        return list(self._records(body, source, now, format))

    def parse_otlp_protobuf(self, body: bytes, source: str, now: Seconds) -> list[Record]:
        if looks_like_otlp_protobuf(body) and not body.startswith(b"\n"):  # the Collector's file of messages
            return list(self._records(body, source, now, "protobuf"))
        return traces.read_otlp_protobuf(body, Reading(Origin(source, 1), now, now, self._config))

    def parse_otlp_json(self, body: bytes, source: str, now: Seconds) -> list[Record]:
        document = load_json(body.decode("utf-8-sig", errors="replace"))
        if document == {}:  # how protobuf's JSON spells a request with no spans
            return []
        if traces.recognise(document) != "otlp":
            raise RefusalError(
                400, 'the body is not an OTLP export request, such as {"resourceSpans": [...]}'
            )
        return traces.read_document("otlp", document, Reading(Origin(source, 1), now, now, self._config))

    def _records(self, body: bytes, source: str, now: Seconds, format: str | None) -> Iterator[Record]:
        decoder = Decoder(self._config, format)
        parser = Parser(decoder, self._config, format)
        for count, frame in enumerate(decoder.read_all([body]), 1):
            _check_count(count)
            parser.last_time = None  # a record with no time takes the request's, not its neighbour's
            yield from parser.parse(frame, Origin(source, frame.position), source_time=now, now=now)

    def _store(self, body: bytes, encoding: str, key: str, parse: Parse) -> list[Record]:
        self._check_room(self._inbox.backlog())  # before the work of parsing, and again under the lock
        now = time.time()
        # Default ids derive from the source's name, so they repeat only where the key does.
        records = parse(bodies.unpack(body, encoding, self._config), f"intake/{derive_id(key)}", now)
        _check_count(len(records))
        if records:
            self._inbox.add(self._codec.encode(records), len(records), now, self._check_room)
        return records

    def _check_room(self, backlog: Backlog) -> None:
        limits = self._config.server
        if backlog.records >= limits.backlog_records or backlog.bytes >= limits.backlog_bytes:
            cause = f"{backlog.records:,} records in {backlog.bytes:,} bytes wait for the job"
            raise RefusalError(503, f"{cause} (server.backlog_records and server.backlog_bytes)", RETRY)


def _check_count(records: int) -> None:
    if records > MOST_RECORDS:
        raise RefusalError(413, f"the request has over {MOST_RECORDS:,} records: send smaller batches")
