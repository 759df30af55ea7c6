"""Where the intake's routes hand in a request: turns, parsing, and the way into the inbox."""

import time
import traceback
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any
from uuid import uuid4

import anyio
from litestar import Request
from msgspec.structs import replace

from openworld.flows.formats import Reading, traces
from openworld.flows.formats.decoder import Decoder
from openworld.flows.formats.jsonl import check_values, load_json
from openworld.flows.formats.parser import Parser
from openworld.flows.formats.protobuf import looks_like_otlp_protobuf
from openworld.flows.formats.sizes import TooLargeError, check_count
from openworld.flows.privacy.posted_records import BatchCodec
from openworld.flows.privacy.stored_text import salts_of
from openworld.flows.store import Store
from openworld.flows.store.queues.inbox import Backlog
from openworld.operators.signals.scores import Scales
from openworld.schemas.base import derive_id
from openworld.schemas.config import Config, InputConfig
from openworld.schemas.errors import BadRecordError
from openworld.schemas.outcome import Origin
from openworld.schemas.records import Record
from openworld.schemas.time import Seconds
from openworld.server import bodies
from openworld.server.errors import RETRY, RefusalError

MOST_RECORDS = 10_000  # in one request, so that one is parsed, and read by the job, within seconds
_IN_FLIGHT = 32  # requests, each with its body in memory
_FULL_BODIES = 4  # all those bodies together may be as large as this many of the largest
_PARSERS = 2  # threads: one can parse while the other waits for the disk. More would only delay readers

Parse = Callable[[bytes, str, Seconds], list[Record]]  # from a body, the name of its source, and the time


class Ingester:
    def __init__(self, store: Store, config: Config) -> None:
        self._inbox = store.inbox
        # --encoding describes the job's files, not what is posted.
        self._config = replace(
            config, input=InputConfig(map=config.input.map, date_order=config.input.date_order)
        )
        self._codec = BatchCodec(config.privacy, salts_of(store, config.privacy))
        self._parsers = anyio.CapacityLimiter(_PARSERS)
        self._unknown_scales: set[str] = set()
        self._in_flight: dict[object, int] = {}  # the bytes of each request

    async def take(self, request: Request[Any, Any, Any], parse: Parse) -> list[Record]:
        """Return a request's records once they are on disk."""
        if len(self._in_flight) >= _IN_FLIGHT:
            raise RefusalError(429, f"{_IN_FLIGHT} requests are being taken in already", {"Retry-After": "1"})
        turn, headers = object(), request.headers
        self._in_flight[turn] = 0
        try:
            body = await bodies.receive(request, self._config, partial(self._hold, turn))
            details = headers.get("content-encoding", ""), headers.get("idempotency-key") or uuid4().hex
            return await anyio.to_thread.run_sync(self._store, body, *details, parse, limiter=self._parsers)
        except (BadRecordError, RefusalError) as error:
            traceback.clear_frames(error.__traceback__)  # they would hold the body until the next collection
            if isinstance(error, TooLargeError):
                raise RefusalError(413, str(error)) from None
            raise
        finally:
            del self._in_flight[turn]

    def parse_json(self, body: bytes, source: str, now: Seconds) -> list[Record]:
        """Read one value, an array or JSON Lines, as a file of them would be."""
        first = body.lstrip(b"\xef\xbb\xbf \t\r\n")[:1]
        if not first:
            raise RefusalError(400, 'the body is empty: send a record, such as {"text": "..."}')
        check_values(body.decode("latin-1"))  # to cut such a body into documents would already be slow
        format = None if first in b"{[" else "jsonl"
        return list(self._records(body, source, now, format))

    def parse_otlp_protobuf(self, body: bytes, source: str, now: Seconds) -> list[Record]:
        if looks_like_otlp_protobuf(body) and not body.startswith(b"\n"):  # the Collector's file of messages
            return list(self._records(body, source, now, "protobuf"))
        return traces.read_otlp_protobuf(body, self._reading(source, now))

    def parse_otlp_json(self, body: bytes, source: str, now: Seconds) -> list[Record]:
        document = load_json(body.decode("utf-8-sig", errors="replace"))
        if document == {}:  # how protobuf's JSON spells a request with no spans
            return []
        if traces.recognise(document) != "otlp":
            raise RefusalError(
                400, 'the body is not an OTLP export request, such as {"resourceSpans": [...]}'
            )
        return traces.read_document("otlp", document, self._reading(source, now))

    def _hold(self, turn: object, size: int) -> None:
        self._in_flight[turn] += size
        if sum(self._in_flight.values()) > _FULL_BODIES * self._config.server.body_bytes:
            raise RefusalError(503, "several large requests are being taken in already", {"Retry-After": "1"})

    def _reading(self, source: str, now: Seconds) -> Reading:
        return Reading(
            Origin(source, 1),
            now,
            now,
            self._config,
            MOST_RECORDS,
            scales=Scales(unknown=self._unknown_scales),
        )

    def _records(self, body: bytes, source: str, now: Seconds, format: str | None) -> Iterator[Record]:
        decoder = Decoder(self._config, format)
        parser = Parser(
            decoder,
            self._config,
            format,
            most_records=MOST_RECORDS,
            optional_map=True,
            unknown_scales=self._unknown_scales,
        )
        taken = 0
        for count, frame in enumerate(decoder.read_all([body]), 1):
            parser.last_time = None  # a record with no time takes the request's, not its neighbour's
            records = parser.parse(frame, Origin(source, frame.position), source_time=now, now=now)
            check_count(max(count, taken := taken + len(records)), MOST_RECORDS)
            yield from records

    def _store(self, body: bytes, encoding: str, key: str, parse: Parse) -> list[Record]:
        self._check_room(self._inbox.backlog())  # before the work of parsing, and again under the lock
        now = time.time()
        # Default ids derive from the source's name, so they repeat only where the key does.
        records = parse(bodies.unpack(body, encoding, self._config), f"intake/{derive_id(key)}", now)
        if records:
            encoded, bad = self._codec.encode(records), self._codec.rejects(records)
            self._inbox.add(encoded, len(records), now, self._check_room, bad)
        return records

    def _check_room(self, backlog: Backlog) -> None:
        limits = self._config.server
        if backlog.records >= limits.backlog_records or backlog.bytes >= limits.backlog_bytes:
            cause = f"{backlog.records:,} records in {backlog.bytes:,} bytes wait for the job"
            raise RefusalError(503, f"{cause} (server.backlog_records and server.backlog_bytes)", RETRY)
