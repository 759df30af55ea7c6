"""A posted body's way into the inbox: it is received within the limits, unpacked, parsed and redacted."""

import asyncio
import time
import traceback
from collections.abc import Callable, Iterator
from uuid import uuid4

import anyio
from litestar.exceptions import InternalServerException
from msgspec.structs import replace

from openworld.flows.formats.compression import compression_of, unpacked
from openworld.flows.formats.frames import looks_like_otlp_protobuf
from openworld.flows.formats.jsonl import check_values, load_json
from openworld.flows.formats.outcomes import Reading
from openworld.flows.formats.parser import Parser
from openworld.flows.formats.sizes import TooLargeError, check_count
from openworld.flows.formats.traces.documents import read_document, recognise
from openworld.flows.formats.traces.protobuf import read_otlp_protobuf
from openworld.flows.privacy.posted_records import BatchCodec
from openworld.flows.privacy.stored_text import salts_of
from openworld.flows.store import Store
from openworld.flows.store.queues.inbox import Backlog
from openworld.operators.signals.scores import Scales
from openworld.schemas.base import derive_id
from openworld.schemas.config import Config, InputConfig
from openworld.schemas.errors import BadRecordError
from openworld.schemas.outcome import Origin, Reject
from openworld.schemas.records import Record
from openworld.schemas.time import Seconds
from openworld.server.errors import RETRY, HttpRequest, RefusalError

MOST_RECORDS = 10_000  # in one request, so that one is parsed, and read by the job, within seconds
_IN_FLIGHT = 32  # requests, each with its body in memory
_FULL_BODIES = 4  # all those bodies together may be as large as this many of the largest
_PARSERS = 2  # threads: one can parse while the other waits for the disk. More would only delay readers
_UPLOAD_SECONDS = 60  # a stalled sender counts as in flight for this long
_ENCODINGS = {"": None, "identity": None, "x-gzip": "gzip"} | {n: n for n in ("gzip", "zstd", "deflate")}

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
        self._in_flight: dict[HttpRequest, int] = {}  # the bytes of each request

    async def take(self, request: HttpRequest, parse: Parse) -> tuple[int, list[Reject]]:
        """Return the number of usable records, and the rejects, once they are on disk."""
        if len(self._in_flight) >= _IN_FLIGHT:
            raise RefusalError(429, f"{_IN_FLIGHT} requests are being taken in already", {"Retry-After": "1"})
        try:
            body, headers = await self._receive(request), request.headers
            details = headers.get("content-encoding", ""), headers.get("idempotency-key") or uuid4().hex
            return await anyio.to_thread.run_sync(self._store, body, *details, parse, limiter=self._parsers)
        except (BadRecordError, RefusalError) as error:
            traceback.clear_frames(error.__traceback__)  # they would hold the body until the next collection
            if isinstance(error, TooLargeError):
                raise RefusalError(413, str(error)) from None
            raise
        finally:
            del self._in_flight[request]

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
        return read_otlp_protobuf(body, self._reading(source, now))

    def parse_otlp_json(self, body: bytes, source: str, now: Seconds) -> list[Record]:
        document = load_json(body.decode("utf-8-sig", errors="replace"))
        if document == {}:  # how protobuf's JSON spells a request with no spans
            return []
        if recognise(document) != "otlp":
            raise RefusalError(
                400, 'the body is not an OTLP export request, such as {"resourceSpans": [...]}'
            )
        return read_document("otlp", document, self._reading(source, now))

    async def _receive(self, request: HttpRequest) -> bytes:
        body, self._in_flight[request] = bytearray(), 0
        self._check_size(request.content_length or 0)
        try:
            async with asyncio.timeout(_UPLOAD_SECONDS):
                async for chunk in request.stream():
                    self._in_flight[request] += len(chunk)
                    if sum(self._in_flight.values()) > _FULL_BODIES * self._config.server.body_bytes:
                        cause = "several large requests are being taken in already"
                        raise RefusalError(503, cause, {"Retry-After": "1"})
                    body += chunk
                    self._check_size(len(body))
        except TimeoutError:
            raise RefusalError(408, f"the body did not arrive within {_UPLOAD_SECONDS} seconds") from None
        except InternalServerException:  # Litestar's word for a sender that has hung up
            raise RefusalError(400, "the body is cut short") from None
        return bytes(body)

    def _unpack(self, body: bytes, encoding: str) -> bytes:
        """Undo Content-Encoding. Gzip and zstd are also known by their first bytes, as in a .gz file."""
        if encoding not in _ENCODINGS:
            raise RefusalError(415, f"Content-Encoding {encoding[:50]!r} is not supported: use gzip")
        if not (name := compression_of(body) or _ENCODINGS[encoding]):
            return body
        plain = bytearray()
        for piece in unpacked([body], name, self._config.limits):
            plain += piece
            self._check_size(len(plain))
        if compression_of(body := bytes(plain)):  # the formats would unpack it again, past this limit
            raise RefusalError(400, "the body is compressed twice")
        return body

    def _check_size(self, size: int) -> None:
        if size > (limit := self._config.server.body_bytes):
            cause = f"the body is over {limit:,} bytes, unpacked (server.body_bytes)"
            raise RefusalError(413, f"{cause}: send smaller batches")

    def _reading(self, source: str, now: Seconds) -> Reading:
        scales = Scales(unknown=self._unknown_scales)
        return Reading(Origin(source, 1), now, now, self._config, MOST_RECORDS, scales=scales)

    def _records(self, body: bytes, source: str, now: Seconds, format: str | None) -> Iterator[Record]:
        parser = Parser(self._config, format, most_records=MOST_RECORDS, unknown_scales=self._unknown_scales)
        taken = 0
        for count, frame in enumerate(parser.decoder.read_all([body]), 1):
            parser.last_time = None  # a record with no time takes the request's, not its neighbour's
            records = parser.parse(frame, Origin(source, frame.position), source_time=now, now=now)
            check_count(max(count, taken := taken + len(records)), MOST_RECORDS)
            yield from records

    def _store(self, body: bytes, encoding: str, key: str, parse: Parse) -> tuple[int, list[Reject]]:
        self._check_room(self._inbox.backlog())  # before the work of parsing, and again under the lock
        now = time.time()
        # Default ids derive from the source's name, so they repeat only where the key does.
        records = parse(self._unpack(body, encoding.strip().lower()), f"intake/{derive_id(key)}", now)
        if records:
            encoded, bad = self._codec.encode(records), self._codec.rejects(records)
            self._inbox.add(encoded, len(records), now, self._check_room, bad)
        rejects = [record for record in records if isinstance(record, Reject)]
        return len(records) - len(rejects), rejects

    def _check_room(self, backlog: Backlog) -> None:
        limits = self._config.server
        if backlog.records >= limits.backlog_records or backlog.bytes >= limits.backlog_bytes:
            cause = f"{backlog.records:,} records in {backlog.bytes:,} bytes wait for the job"
            raise RefusalError(503, f"{cause} (server.backlog_records and server.backlog_bytes)", RETRY)
