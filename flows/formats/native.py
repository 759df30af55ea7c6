"""The fast path, for a JSON object that needs no mapping or conversion to be an outcome record."""

from contextlib import suppress
from functools import lru_cache

import msgspec
from msgspec.structs import replace

from openworld.flows.formats.columns import FINISH_REASONS, MappingError, choose_columns, plain_name
from openworld.flows.formats.jsonl import MAX_NESTING
from openworld.flows.formats.outcomes import Reading, make_outcome
from openworld.flows.formats.times import AmbiguousDateError
from openworld.schemas.config import Config, FailureConfig
from openworld.schemas.outcome import Outcome, OutcomeRecord

_LONGEST = 64 << 10  # bytes. A longer line is seldom such a record, and gains little


class _Bare(OutcomeRecord, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A record with no other fields."""


_BARE, _RECORD = msgspec.json.Decoder(_Bare), msgspec.json.Decoder(OutcomeRecord)
_NAMES = msgspec.json.Decoder(dict[str, msgspec.Raw])
_USUAL_RULES = FailureConfig()


def takes_native(config: Config, format: str | None) -> bool:
    """Tell whether the settings leave an outcome record as it stands."""
    when_reading = replace(config.failure, infer=True, signals=_USUAL_RULES.signals)
    as_given = not (config.input.map or config.input.attributes) and when_reading == _USUAL_RULES
    return as_given and format in (None, "jsonl", "json")


def read_native(line: bytes, content: bytes, reading: Reading) -> Outcome | None:
    """Return None if the record needs the general path. `content` is as for `make_outcome`."""
    size = len(content)
    if reading.table or size > _LONGEST or size > reading.config.limits.record_bytes or b'"text"' not in line:
        return None
    if size > 2 * MAX_NESTING and _brackets(line) > MAX_NESTING:
        return None
    try:
        record = _decode(line)
        return make_outcome(record, content, reading) if record else None
    except (msgspec.DecodeError, UnicodeError, AmbiguousDateError):
        return None


def _brackets(line: bytes) -> int:
    return len(line) - len(line.replace(b"[", b"").replace(b"{", b""))  # several times faster than `count`


def _decode(line: bytes) -> OutcomeRecord | None:
    try:
        return _BARE.decode(line)
    except msgspec.DecodeError:
        record: OutcomeRecord = _RECORD.decode(line if line.isascii() else line.decode())
    judged = record.success is not None or record.outcome is not None  # or else any field may be a score
    return record if judged and _others_mean_nothing(tuple(_NAMES.decode(line))) else None


@lru_cache(maxsize=64)
def _others_mean_nothing(names: tuple[str, ...]) -> bool:
    others = [name for name in names if name not in OutcomeRecord.__struct_fields__]
    with suppress(MappingError):
        columns = choose_columns(dict.fromkeys((*others, "text"), ""), (), table=False)
        return columns.keys() == {"text"} and set(map(plain_name, others)).isdisjoint(FINISH_REASONS)
    return False
