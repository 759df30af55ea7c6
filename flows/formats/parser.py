"""One source's frames to records, with the defaults that depend on a frame's place in it."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from copy import copy
from functools import cached_property, partial
from itertools import chain

import msgspec
from msgspec.structs import replace

from openworld.flows.formats.columns import MappingError
from openworld.flows.formats.decoder import Decoder
from openworld.flows.formats.encodings import report_guess
from openworld.flows.formats.frames import Frame, too_long
from openworld.flows.formats.jsonl import load_json
from openworld.flows.formats.native import read_native, takes_native
from openworld.flows.formats.objects import Observer, items_of, read_object, with_fitting_map, with_input
from openworld.flows.formats.outcomes import Reading
from openworld.flows.formats.rejects import reject
from openworld.flows.formats.rows import Row
from openworld.flows.formats.sizes import MOST_RECORDS, TooLargeError, bounded, check_count
from openworld.flows.formats.tables import read_row
from openworld.flows.formats.times import AmbiguousDateError, DateOrder, find_date_order
from openworld.flows.formats.traces.protobuf import read_otlp_protobuf
from openworld.operators.signals.scores import Scales
from openworld.schemas.config import Config
from openworld.schemas.errors import BadRecordError
from openworld.schemas.outcome import Origin, Outcome, Reject
from openworld.schemas.records import Record
from openworld.schemas.time import Seconds

_SURVEYED_BYTES = 2 << 20  # these are read twice, if a score is a number


class UnreadableError(Exception):
    """The rest of a file needs an option that the user has not given."""


class Parser:
    """Takes the frames of its `decoder` in order.

    A file's reader gives `reread`, which returns its bytes again, and the `layout` that it had when it was
    last read. The intake gives `most_records`. A frame that is too large then raises `TooLargeError`, and
    `input.map` applies only where it fits, since senders need not agree on a shape.
    """

    def __init__(
        self,
        config: Config,
        format: str | None = None,
        *,
        layout: str | None = None,
        reread: Callable[[], Iterable[bytes]] | None = None,
        observe: Observer | None = None,
        most_records: int | None = None,
        unknown_scales: set[str] | None = None,
    ) -> None:
        self.decoder = Decoder(config, layout or format)
        self.config = config  # with the order of dates, once that has been found
        # Only a time that a record gave. A log with none thus moves on with its file's time as it grows.
        self.last_time: Seconds | None = None
        self.usable = False  # some record has been more than a reject
        self._format, self._observe = format, observe
        self._reread, self._new_decoder = reread, partial(Decoder, config, layout or format)
        self._most_records = most_records
        self._takes_native = takes_native(config, format) and not observe
        self._scales, self._prompts = Scales(self._survey, unknown_scales), dict[str, object]()
        self._rejects_in_a_row = 0

    def parse(
        self,
        frame: Frame,
        origin: Origin,
        *,
        source_time: Seconds,
        now: Seconds,
        item: int = 0,
        occurrence: int | None = None,
    ) -> list[Record]:
        """Return a frame's records. `item` tells apart the frames that share an origin.

        In a file, raise `UnreadableError` if an option would let this frame and its like be read.
        """
        time = min(source_time, now) if self.last_time is None else self.last_time
        most, table = self._most_records or MOST_RECORDS, self.decoder.layout.kind in ("csv", "parquet")
        reading = Reading(
            origin, time, now, self.config, most, occurrence, self._scales, self._prompts, table
        )
        self._in_hand = frame, reading
        if self.decoder.encoding != "utf-8" and self.decoder.encoding and not self.config.input.encoding:
            report_guess(origin.source, self.decoder.encoding)
        content = b"item %d: %s" % (item + 1, frame.content) if item else frame.content
        records = self._records(frame, content, reading)
        if records and isinstance(records[-1], Reject) and all(isinstance(each, Reject) for each in records):
            self._rejects_in_a_row += len(records)
            self.decoder.note_rejects(self._rejects_in_a_row)
        else:
            self._rejects_in_a_row = 0
        return records

    def _records(self, frame: Frame, content: bytes, reading: Reading) -> list[Record]:
        if frame.fault:
            return [reject(reading.origin, frame.fault, content, whole=frame.is_whole)]
        reading.scales.take_last()  # they were an earlier record's
        try:
            if self.decoder.layout.kind == "protobuf":
                return self._track(read_otlp_protobuf(frame.content, reading), reading)
            if self._takes_native and (outcome := read_native(frame.content, content, reading)):
                return self._track([outcome], reading)
            value = self._value(frame)
            if (items := items_of(value, self._for_value(value, reading))) is None:
                return [] if reading.table and value is None else self._read(value, content, reading)
            check_count(len(items), reading.most_records)
            return bounded(self._read_items(items, reading), reading.most_records, reading.origin)
        except BadRecordError as error:
            if self._most_records and isinstance(error, TooLargeError):
                raise
            return [reject(reading.origin, str(error), content)]

    def _read_items(self, items: list[object], reading: Reading) -> Iterator[Record]:
        seen = Counter[int]()
        for number, item in enumerate(items, 1):
            content = msgspec.json.encode(item)
            seen[hash(content)] += 1  # the default id must not depend on the item's number
            reading.scales.take_last()
            try:
                yield from self._read(item, b"%d: %s" % (seen[hash(content)], content), reading)
            except TooLargeError:
                raise
            except BadRecordError as error:
                yield reject(reading.origin, f"item {number}: {error}", b"item %d: %s" % (number, content))

    def _for_value(self, value: object, reading: Reading) -> Reading:
        config = with_fitting_map(self.config, value) if self._most_records else self.config
        time = reading.default_time if self.last_time is None else self.last_time
        return replace(reading, config=config, default_time=time)

    def _read(self, value: object, content: bytes, reading: Reading) -> list[Record]:
        reading = self._for_value(value, reading)
        try:
            return self._track(read_object(value, content, reading, self._format, self._observe), reading)
        except MappingError as error:
            if self._reread and reading.table and not self.usable:
                raise UnreadableError(error) from None
            raise
        except AmbiguousDateError as error:
            order, usual = self._dates
            if order != self.config.input.date_order:
                self.config = with_input(self.config, date_order=order)
                return self._read(value, content, reading)
            if self._reread and usual:
                raise UnreadableError(error) from None
            raise

    def _track(self, records: list[Record], reading: Reading) -> list[Record]:
        for record in records:
            self.usable = self.usable or not isinstance(record, Reject)
            if isinstance(record, Outcome) and record.time != reading.default_time:
                self.last_time = record.time
        return records

    def _value(self, frame: Frame) -> object:
        try:
            text = frame.content.decode()
        except UnicodeDecodeError as error:
            hint = "If the source is not UTF-8, give --encoding, such as cp1252"
            raise BadRecordError(f"invalid UTF-8 at byte {error.start + 1}. {hint}") from None
        if header := self.decoder.layout.header:
            return read_row(text, header)
        # Files that were joined keep their marks, and a list that was cut into lines keeps its commas.
        return load_json(text.lstrip("\ufeff\x1e").rstrip().removesuffix(","))

    def _look_ahead(self) -> Iterator[Frame]:
        """Return all of a file's frames again, or the first ones of any other source."""
        return self._new_decoder().read_all(self._reread()) if self._reread else self.decoder.sample()

    def _survey(self) -> set[str]:
        """Return the scores that go past 1 in the frame in hand, or in what can be seen of the source."""
        first, reading = self._in_hand
        ahead, reading, size = copy(self), replace(reading, scales=Scales(), prompts={}), 0
        ahead._observe = None
        for frame in chain([first], self._look_ahead()):
            with suppress(UnreadableError, TooLargeError):  # told when the frame's turn comes
                ahead._records(frame, frame.content, reading)
            if (size := size + len(frame.content)) > _SURVEYED_BYTES:
                break
        return reading.scales.unknown

    @cached_property
    def _dates(self) -> tuple[DateOrder, bool]:
        return find_date_order(self._times(self._in_hand[1]))

    def _times(self, reading: Reading) -> Iterator[object]:
        for frame in self._look_ahead():
            with suppress(BadRecordError):
                value = None if frame.fault else self._value(frame)
                for item in items_of(value, self._for_value(value, reading)) or [value]:
                    if isinstance(item, dict):
                        yield Row(item, self._for_value(item, reading)).time


def parse_message(
    payload: bytes,
    origin: Origin,
    *,
    default_time: Seconds,
    now: Seconds,
    config: Config,
    format: str | None = None,
    unknown_scales: set[str] | None = None,
) -> list[Record]:
    """Return the records in a message, which is read as a small file. What is unusable gives a reject."""
    content, limit = payload.strip(), config.limits.document_bytes
    with suppress(BadRecordError):  # most messages need no search for their layout
        reading = Reading(origin, default_time, now, config)
        if takes_native(config, format) and (outcome := read_native(content, content, reading)):
            return [outcome]
    if len(payload) > limit:
        return [reject(origin, too_long("message", limit), payload)]
    parser = Parser(config, format, unknown_scales=unknown_scales)

    def parsed() -> Iterator[Record]:
        size = 0
        for number, frame in enumerate(parser.decoder.read_all([payload])):
            if (size := size + len(frame.content) + 1) > limit:
                raise TooLargeError(too_long("message", limit))
            frame = frame if frame.content else Frame(frame.position, payload, frame.fault)
            yield from parser.parse(frame, origin, source_time=default_time, now=now, item=number)

    try:
        records = bounded(parsed(), MOST_RECORDS, origin)
    except TooLargeError as error:
        return [reject(origin, str(error), payload)]
    if not records and parser.decoder.layout.header:  # a word such as `prompt` reads as a header
        return [reject(origin, "the message is not JSON, and as CSV it has no rows", payload)]
    return records
