"""From a record of any format to an outcome: defaults, ids, and the checks that types cannot make."""

import math
import re
from contextlib import suppress
from functools import lru_cache
from hashlib import blake2b
from struct import Struct
from typing import Any, TypeVar

from msgspec import field
from msgspec.structs import astuple, replace

from openworld.flows.formats import runs
from openworld.flows.formats.encodings import valid_text
from openworld.flows.formats.jsonl import as_bytes
from openworld.flows.formats.rejects import reject
from openworld.flows.formats.sizes import MOST_RECORDS
from openworld.flows.formats.times import parse_time
from openworld.operators.signals import conversation
from openworld.operators.signals.run import read_run
from openworld.operators.signals.scores import Scales
from openworld.schemas.base import Value, derive_id
from openworld.schemas.config import Config
from openworld.schemas.errors import BadRecordError
from openworld.schemas.outcome import Correction, Learning, Origin, Outcome, OutcomeRecord, Reject, Role
from openworld.schemas.signals import RunSignal
from openworld.schemas.time import Seconds

# Within this factor of 1, the squares of a vector's components neither overflow nor vanish.
_SAFE_SCALE = 1e15
NO_TIME = 0.5  # marks a record that comes before its file's first time. No real log has this value
# What rotation, compression and a second download add to a file's name.
_RENAMED = re.compile(r"(?:\.\d+|[.-]\d{4}-?\d\d-?\d\d)?(?:\.gz|\.zstd?)?$| ?\(\d+\)(?=\.\w+$)")

_Part = TypeVar("_Part", Learning, Correction)


class Reading(Value, frozen=True):
    """Where and when a record is read, and with which settings."""

    origin: Origin
    default_time: Seconds
    now: Seconds
    config: Config
    most_records: int = MOST_RECORDS  # in one document
    occurrence: int | None = None  # in a file, how often the same content came before
    scales: Scales = field(default_factory=Scales)
    prompts: dict[Any, Any] = field(default_factory=dict)  # the last one of each recent trace, as it was read
    table: bool = False  # the record is a row, whose cells may spell out any type

    def time(self, value: object) -> Seconds:
        """Return the time given, or else the default. OTLP writes 0 for a time that it does not have."""
        if not isinstance(value, str | int | float) or isinstance(value, bool):
            return self.default_time
        return parse_time(value, now=self.now, order=self.config.input.date_order) or self.default_time

    def seconds(self, start: object, end: object) -> float | None:
        with suppress(BadRecordError):
            return runs.read_amount(round(self.time(end) - self.time(start), 3)) if start and end else None
        return None

    def reject(self, cause: str, part: object) -> Reject:
        return reject(self.origin, cause, as_bytes(part))


def make_outcome(record: OutcomeRecord, content: bytes, reading: Reading) -> Outcome:
    """Fill in a record's defaults, or raise `BadRecordError`. `content` is the record as it was read."""
    if not record.text or record.text.isspace():
        raise BadRecordError("text is empty")
    config, origin = reading.config, reading.origin
    if not origin.source.isascii():
        origin = Origin(valid_text(origin.source), origin.position)
    context, hashed = _context(tuple((record.context or {}).items()), config.context.keys)
    time = parse_time(record.time, now=reading.now, order=config.input.date_order)
    time = reading.default_time if time is None else time
    unscored = record.success is None and record.outcome is None
    assumed_scale, unknown_scale = reading.scales.take_last()
    outcome = Outcome(
        id=_present(record.id) or _default_id(content, origin, time, reading.occurrence),
        time=time,
        text=record.text,
        context=dict(context),
        context_hash=hashed,
        origin=origin,
        session_id=_present(record.session_id),
        user_id=_present(record.user_id),
        release=_present(record.release),
        url=_present(record.url),
        success=record.success,
        outcome=record.outcome,
        error=_present(record.error),
        tools=record.tools and tuple(tool for tool in record.tools if tool.strip()),
        learning=record.learning and _unless_blank(record.learning),
        strategy=_present(record.strategy),
        attribution=record.attribution,
        extraction=record.extraction,
        correction=record.correction and _unless_blank(record.correction),
        embedding=None if record.embedding is None else _embedding(record.embedding),
        assumed_scale=None if unscored else assumed_scale,
        unknown_scale=unknown_scale if unscored else None,
        tokens=runs.read_tokens(record.tokens) if record.tokens else None,
        seconds=runs.read_amount(record.seconds) if record.seconds else None,
        attributes=runs.read_attributes(record.attributes),
    )
    has_run = record.response is not None or record.steps or record.turns or record.signals
    return _with_run(outcome, record) if has_run else outcome


def _with_run(outcome: Outcome, record: OutcomeRecord) -> Outcome:
    steps, seen = runs.read_steps(record.steps) or (), runs.read_signals(record.signals)
    turns, response = runs.read_turns(record.turns, len(steps)), runs.read_response(record.response)
    if response is None:
        response = conversation.last_answer(turns, len(steps))
    if conversation.shows_frustration(turns):
        seen = (*(seen or ()), RunSignal.USER_FRUSTRATED)
    called = tuple(step.tool for step in steps if step.tool)
    return replace(
        outcome,
        tools=called if called and not record.tools else outcome.tools,
        correction=outcome.correction or conversation.find_correction(turns),
        response=response,
        steps=steps or None,
        turns=tuple(turn for turn in turns if turn.text) or None,
        dialogue=sum(turn.role is Role.USER for turn in turns) > 1 or None,
        # Read here, because redaction cuts the answer and the arguments short, or leaves them out.
        signals=read_run(conversation.judged_answer(turns, len(steps), response), steps, seen, outcome.error),
    )


def _default_id(content: bytes, origin: Origin, time: Seconds, occurrence: int | None) -> str:
    source, place = origin.source, origin.position
    if occurrence is not None:  # without times, equal lines of two files are two outcomes
        source, place = source if time == NO_TIME else _RENAMED.sub("", source), occurrence
    return derive_id(source, place, blake2b(content).hexdigest())


def _present(value: str | int | None) -> str | None:
    return None if value is None or not (text := str(value)).strip() else text


@lru_cache(maxsize=64)
def _context(
    given: tuple[tuple[str, str | int | None], ...], keys: tuple[str, ...] | None
) -> tuple[dict[str, str], str]:
    """Return the context, and the digest that partitions outcomes."""
    kept = ((key, _present(value)) for key, value in sorted(given) if keys is None or key in keys)
    context = {key: value for key, value in kept if value}
    return context, derive_id(context)


def _unless_blank(part: _Part) -> _Part | None:
    """Drop the blank texts of a learning or a correction, and the whole if nothing is left."""
    fields: list[Any] = [_present(each) if isinstance(each, str) else each for each in astuple(part)]
    return type(part)(*fields) if any(each is not None for each in fields) else None


def _embedding(vector: tuple[float, ...]) -> bytes:
    """Packed, it takes a quarter of the memory, and passes between steps without a number being touched."""
    if not vector:
        raise BadRecordError("embedding is empty")
    if 1 / _SAFE_SCALE < math.hypot(*vector) < _SAFE_SCALE:
        return Struct(f"{len(vector)}d").pack(*vector)
    if any(map(math.isnan, vector)):
        raise BadRecordError("embedding holds NaN")
    largest = max(map(abs, vector))
    if math.isinf(largest):
        raise BadRecordError("embedding holds an infinite value")
    if largest == 0:
        raise BadRecordError("embedding is a zero vector, which has no direction")
    return _embedding(tuple(component / largest for component in vector))
