"""From a record of any format to an outcome: defaults, ids, and the checks that types cannot make."""

import math
import re
from collections.abc import Mapping
from hashlib import blake2b
from typing import Any

from msgspec import field

from openworld.flows.formats.encodings import valid_text
from openworld.flows.formats.jsonl import as_bytes
from openworld.flows.formats.rejects import reject
from openworld.flows.formats.runs import (
    read_amount,
    read_attributes,
    read_response,
    read_signals,
    read_steps,
    read_turns,
)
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
NO_TIME = 0.5  # a file's default until it has had a time. No log holds this one
# What rotation, compression and a second download add to a file's name.
_RENAMED = re.compile(r"(?:\.\d+|[.-]\d{4}-?\d\d-?\d\d)?(?:\.gz|\.zstd?)?$| ?\(\d+\)(?=\.\w+$)")


class Reading(Value, frozen=True):
    """Where and when a record is read, and with which settings."""

    origin: Origin
    default_time: Seconds
    now: Seconds
    config: Config
    most_records: int = MOST_RECORDS  # in one document
    occurrence: int | None = None  # in a file, how often the same content came before
    scales: Scales = field(default_factory=Scales)
    prompts: dict[str, Any] = field(default_factory=dict)  # the last one of each recent trace, as it was read

    def time(self, value: object) -> Seconds:
        """Return the time given, or else the default. OTLP writes 0 for a time that it does not have."""
        if isinstance(value, bool) or value is None or isinstance(value, dict | list):
            return self.default_time
        given = value if isinstance(value, int | float) else str(value)
        return parse_time(given, now=self.now, order=self.config.input.date_order) or self.default_time

    def reject(self, cause: str, part: object) -> Reject:
        return reject(self.origin, cause, as_bytes(part))


def make_outcome(record: OutcomeRecord, content: bytes, reading: Reading) -> Outcome:
    """Fill in a record's defaults, or raise `BadRecordError`. `content` is the record as it was read."""
    if not record.text.strip():
        raise BadRecordError("text is empty")
    origin = Origin(valid_text(reading.origin.source), reading.origin.position)
    config, now = reading.config, reading.now
    context = _context(record.context or {}, config.context.keys)
    time = None if record.time is None else parse_time(record.time, now=now, order=config.input.date_order)
    steps = read_steps(record.steps)
    called = tuple(step.tool for step in steps or () if step.tool)
    tools = record.tools or called or record.tools
    response, error = read_response(record.response), _present(record.error)
    time = reading.default_time if time is None else time
    source, place = origin.source, origin.position
    if reading.occurrence is not None:  # without times, equal lines of two files are two outcomes
        source, place = source if time == NO_TIME else _RENAMED.sub("", source), reading.occurrence
    turns, seen = read_turns(record.turns, len(steps or ())), read_signals(record.signals)
    if response is None:
        response = conversation.last_answer(turns, len(steps or ()))
    if conversation.shows_frustration(turns):
        seen = (*(seen or ()), RunSignal.USER_FRUSTRATED)
    answer = conversation.judged_answer(turns, len(steps or ()), response)
    unscored = record.success is None and record.outcome is None
    assumed_scale, unknown_scale = reading.scales.take_last()
    return Outcome(
        id=_present(record.id) or derive_id(source, place, blake2b(content).hexdigest()),
        time=time,
        text=record.text,
        context=context,
        context_hash=context_hash(context),
        origin=origin,
        session_id=_present(record.session_id),
        user_id=_present(record.user_id),
        release=_present(record.release),
        url=_present(record.url),
        success=record.success,
        outcome=record.outcome,
        error=error,
        tools=None if tools is None else tuple(tool for tool in tools if tool.strip()),
        learning=_learning(record.learning),
        strategy=_present(record.strategy),
        attribution=record.attribution,
        extraction=record.extraction,
        correction=_correction(record.correction) or conversation.find_correction(turns),
        embedding=None if record.embedding is None else _embedding(record.embedding),
        response=response,
        steps=steps,
        turns=tuple(turn for turn in turns if turn.text) or None,
        dialogue=sum(turn.role is Role.USER for turn in turns) > 1 or None,
        assumed_scale=None if unscored else assumed_scale,
        unknown_scale=unknown_scale if unscored else None,
        tokens=round(read_amount(record.tokens) or 0) or None,
        seconds=read_amount(record.seconds),
        attributes=read_attributes(record.attributes),
        # Read here, because redaction cuts the answer and the arguments short, or leaves them out.
        signals=read_run(answer, steps or (), seen, error),
    )


def context_hash(context: Mapping[str, str]) -> str:
    """Return the digest that partitions outcomes. The order of the keys does not matter."""
    return derive_id(dict(context))


def _present(value: str | int | None) -> str | None:
    text = "" if value is None else str(value)
    return text if text.strip() else None


def _context(given: Mapping[str, str | int | None], keys: tuple[str, ...] | None) -> dict[str, str]:
    return {
        key: value
        for key in sorted(given)
        if (keys is None or key in keys) and (value := _present(given[key]))
    }


def _learning(given: Learning | None) -> Learning | None:
    if given is None:
        return None
    learning = Learning(_present(given.id), _present(given.category))
    return None if learning == Learning() else learning


def _correction(given: Correction | None) -> Correction | None:
    if given is None:
        return None
    correction = Correction(_present(given.text), _present(given.response), given.accepted)
    return None if correction == Correction() else correction


def _embedding(vector: tuple[float, ...]) -> tuple[float, ...]:
    if not vector:
        raise BadRecordError("embedding is empty")
    if 1 / _SAFE_SCALE < math.hypot(*vector) < _SAFE_SCALE:
        return vector
    if any(map(math.isnan, vector)):
        raise BadRecordError("embedding holds NaN")
    largest = max(map(abs, vector))
    if math.isinf(largest):
        raise BadRecordError("embedding holds an infinite value")
    if largest == 0:
        raise BadRecordError("embedding is a zero vector, which has no direction")
    return tuple(component / largest for component in vector)
