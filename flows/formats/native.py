"""The fast way, for a JSON object that is an outcome record as it stands."""

from contextlib import suppress
from functools import lru_cache

import msgspec

from openworld.flows.formats.columns import FINISH_REASONS, MappingError, choose_columns, plain_name
from openworld.flows.formats.jsonl import MAX_NESTING
from openworld.schemas.outcome import OutcomeRecord

_FIELDS = frozenset(OutcomeRecord.__struct_fields__)


class _Bare(OutcomeRecord, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A record with no other fields."""


_BARE, _RECORD = msgspec.json.Decoder(_Bare), msgspec.json.Decoder(OutcomeRecord)
_NAMES = msgspec.json.Decoder(dict[str, msgspec.Raw])


def read_native(content: bytes) -> OutcomeRecord | None:
    """Return None if the record needs the slow way, which then reads it or says what is wrong."""
    if b'"text"' not in content or content.count(b"[") + content.count(b"{") > MAX_NESTING:
        return None
    try:
        return _BARE.decode(content)
    except (msgspec.DecodeError, UnicodeError):
        return _read_with_others(content)


def _read_with_others(content: bytes) -> OutcomeRecord | None:
    try:
        record: OutcomeRecord = _RECORD.decode(content if content.isascii() else content.decode())
        others = frozenset(_NAMES.decode(content)) - _FIELDS
    except (msgspec.DecodeError, UnicodeError):
        return None
    judged = record.success is not None or record.outcome is not None  # or else any field may be a score
    return record if judged and _mean_nothing(others) else None


@lru_cache(maxsize=64)
def _mean_nothing(names: frozenset[str]) -> bool:
    with suppress(MappingError):
        columns = choose_columns(dict.fromkeys((*names, "text"), ""), (), table=False)
        return columns.keys() == {"text"} and set(map(plain_name, names)).isdisjoint(FINISH_REASONS)
    return False
