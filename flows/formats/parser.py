"""One source's frames to records, with the defaults that depend on a frame's place in it."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain, islice

import msgspec
from msgspec.structs import replace

from openworld.flows.formats import traces
from openworld.flows.formats.columns import MappingError
from openworld.flows.formats.decoder import Decoder
from openworld.flows.formats.encodings import encoding_of, report_guess
from openworld.flows.formats.frames import Frame, UnreadableError
from openworld.flows.formats.jsonl import load_json
from openworld.flows.formats.native import read_native
from openworld.flows.formats.objects import Findings, ObjectReader, takes_native
from openworld.flows.formats.outcomes import Reading, make_outcome
from openworld.flows.formats.rejects import reject
from openworld.flows.formats.sizes import MOST_RECORDS, TooLargeError, bounded, check_count
from openworld.flows.formats.tables import read_row
from openworld.flows.formats.times import AmbiguousDateError, DateOrder, find_date_order
from openworld.operators.signals.scores import Scales
from openworld.schemas.config import Config
from openworld.schemas.errors import BadRecordError
from openworld.schemas.outcome import Origin, Outcome, Reject
from openworld.schemas.records import Record
from openworld.schemas.time import Seconds

_GUESSED_FRAMES = 200  # of a source's start, beside the first that is not UTF-8
_SURVEYED_BYTES = 2 << 20  # these are read twice, if a score is a number


class Parser:
    """Takes the frames of `decoder` in order. `reread` gives them all again, where the source can.

    With `most_records`, a frame that is too large raises `TooLargeError` and gives no reject.
    """

    def __init__(
        self,
        decoder: Decoder,
        config: Config,
        format: str | None = None,
        *,
        reread: Callable[[], Iterable[Frame]] | None = None,
        findings: Findings | None = None,
        most_records: int | None = None,
        optional_map: bool = False,
        unknown_scales: set[str] | None = None,
    ) -> None:
        self._most_records = most_records
        self._decoder = decoder
        self._objects = ObjectReader(config, format, findings, optional_map=optional_map)
        self._takes_native = takes_native(config, format) and not findings
        self._reread = reread
        self._format, self._frame = format, Frame(0, b"")
        self._scales, self._prompts = Scales(self._survey, unknown_scales), dict[str, object]()
        self._reading = Reading(Origin("", 0), 0, 0, config)  # of the frame in hand
        self.guessed_encoding: str | None = None  # for the records that are not UTF-8
        self._rejects_in_a_row = 0
        # Only a time that a record gave. A log with none thus moves on with its file's time as it grows.
        self.last_time: Seconds | None = None
        self.usable = False  # some record has been more than a reject

    @property
    def date_order(self) -> DateOrder:
        return self._objects.config.input.date_order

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

        With `reread`, raise `UnreadableError` if an option would let this frame and its like be read.
        """
        self._frame, most = frame, self._most_records or MOST_RECORDS
        self._reading = Reading(
            origin,
            min(source_time, now),
            now,
            self._objects.config,
            most,
            occurrence,
            self._scales,
            self._prompts,
        )
        records = self._parse(frame, item)
        if records and isinstance(records[-1], Reject) and all(isinstance(each, Reject) for each in records):
            self._rejects_in_a_row += len(records)
            self._decoder.note_rejects(self._rejects_in_a_row)
        else:
            self._rejects_in_a_row = 0
        return records

    def _parse(self, frame: Frame, item: int) -> list[Record]:
        origin = self._reading.origin
        content = b"item %d: %s" % (item + 1, frame.content) if item else frame.content
        if frame.fault:
            return [reject(origin, frame.fault, content, whole=frame.is_whole)]
        try:
            if self._kind == "protobuf":
                return self._track(traces.read_otlp_protobuf(frame.content, self._next_reading()))
            return self._native(frame, content) or self._general(frame, content)
        except UnreadableError:
            raise
        except BadRecordError as error:
            if self._most_records and isinstance(error, TooLargeError):
                raise
            return [reject(origin, str(error), content)]

    @cached_property
    def _kind(self) -> str:
        assert self._decoder.layout
        return self._decoder.layout.kind

    @cached_property
    def _table(self) -> bool:
        return self._kind in ("csv", "parquet")

    def _next_reading(self) -> Reading:
        self._scales.take_last()  # they were an earlier record's
        time = self._reading.default_time if self.last_time is None else self.last_time
        self._reading = replace(self._reading, default_time=time, config=self._objects.config)
        return self._reading

    def _survey(self) -> set[str]:
        """Return the scores that go past 1 in the frame in hand, or in what can be seen of the source."""
        ahead, size = Parser(self._decoder, self._objects.config, self._format), 0
        ahead._scales = Scales()
        ahead._reading = replace(self._reading, scales=ahead._scales, prompts={})
        for frame in chain([self._frame], (self._reread or self._decoder.sample)()):
            if size > _SURVEYED_BYTES:
                break
            size += len(frame.content)
            ahead._parse(frame, 0)
        return ahead._scales.unknown

    def _native(self, frame: Frame, content: bytes) -> list[Record] | None:
        fits = (
            self._takes_native
            and not self._table
            and len(content) <= self._reading.config.limits.record_bytes
        )
        try:
            record = read_native(frame.content) if fits else None
            return self._track([make_outcome(record, content, self._next_reading())]) if record else None
        except AmbiguousDateError:
            return None

    def _general(self, frame: Frame, content: bytes) -> list[Record]:
        origin, most = self._reading.origin, self._reading.most_records
        value = self._value(frame, origin)
        if self._table or (items := self._objects.items(value)) is None:
            return [] if self._table and value is None else self._read(value, content)
        check_count(len(items), most)
        return bounded(self._read_items(items, origin), most, origin)

    def _read_items(self, items: list[object], origin: Origin) -> Iterator[Record]:
        seen = Counter[int]()
        for number, item in enumerate(items, 1):
            content = msgspec.json.encode(item)
            seen[hash(content)] += 1  # the default id must not depend on the item's number
            try:
                yield from self._read(item, b"%d: %s" % (seen[hash(content)], content))
            except (UnreadableError, TooLargeError):
                raise
            except BadRecordError as error:
                yield reject(origin, f"item {number}: {error}", b"item %d: %s" % (number, content))

    def _read(self, value: object, content: bytes) -> list[Record]:
        try:
            return self._track(self._objects.read(value, content, self._next_reading(), table=self._table))
        except MappingError as error:
            if self._reread and self._table and not self.usable:
                raise UnreadableError(str(error)) from None
            raise
        except AmbiguousDateError as error:
            order, usual = self._dates
            if order != self.date_order:
                config = self._objects.config
                self._objects.config = replace(config, input=replace(config.input, date_order=order))
                return self._read(value, content)
            if self._reread and usual:
                raise UnreadableError(f"{error}. The file is not read from here on") from None
            raise

    def _track(self, records: list[Record]) -> list[Record]:
        for record in records:
            self.usable = self.usable or not isinstance(record, Reject)
            if isinstance(record, Outcome) and record.time != self._reading.default_time:
                self.last_time = record.time
        return records

    def _value(self, frame: Frame, origin: Origin | None = None) -> object:
        assert self._decoder.layout
        text = self._text(frame)
        if origin and self.guessed_encoding not in (None, "utf-8"):
            report_guess(origin.source, self.guessed_encoding)
        if header := self._decoder.layout.header:
            return read_row(text, header)
        # Files that were joined keep their marks, and a list that was cut into lines keeps its commas.
        return load_json(text.lstrip("\ufeff\x1e").rstrip().removesuffix(","))

    def _text(self, frame: Frame) -> str:
        try:
            return frame.content.decode()
        except UnicodeDecodeError as error:
            cause = f"invalid UTF-8 at byte {error.start + 1}"
        if self._decoder.encoding:
            raise BadRecordError(cause)
        if self.guessed_encoding is None:
            around = islice((self._reread or self._decoder.sample)(), _GUESSED_FRAMES)
            contents = dict.fromkeys(each.content for each in chain([frame], around))
            self.guessed_encoding = encoding_of(b"\n".join(contents))
        with suppress(UnicodeDecodeError):
            return frame.content.decode(self.guessed_encoding)
        raise BadRecordError(f"{cause}. If the source is not UTF-8, give --encoding, such as cp1252")

    @cached_property
    def _dates(self) -> tuple[DateOrder, bool]:
        return find_date_order(self._times((self._reread or self._decoder.sample)()))

    def _times(self, frames: Iterable[Frame]) -> Iterator[object]:
        for frame in frames:
            with suppress(BadRecordError):
                yield from () if frame.fault else self._objects.times(self._value(frame), table=self._table)
