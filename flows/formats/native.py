"""The fast way, for a JSON object that is an outcome record as it stands."""

import msgspec

from openworld.flows.formats.jsonl import MAX_NESTING
from openworld.schemas.outcome import OutcomeRecord

_ABSENT = msgspec.Raw()


class _RecordWithAliases(OutcomeRecord, frozen=True, kw_only=True):
    """Also notices `columns.RECORD_ALIASES` and a stop reason, without decoding them."""

    timestamp: msgspec.Raw = _ABSENT
    created_at: msgspec.Raw = _ABSENT
    passed: msgspec.Raw = _ABSENT
    failed: msgspec.Raw = _ABSENT
    context_hash: msgspec.Raw = _ABSENT
    finish_reason: msgspec.Raw = _ABSENT
    stop_reason: msgspec.Raw = _ABSENT


_DECODER = msgspec.json.Decoder(_RecordWithAliases)


def read_native(content: bytes) -> OutcomeRecord | None:
    """Return None if the record needs the slow way, which then reads it or says what is wrong."""
    if content.count(b"[") + content.count(b"{") > MAX_NESTING:
        return None
    try:
        record = _DECODER.decode(content if content.isascii() else content.decode())
    except (msgspec.DecodeError, UnicodeError):
        return None
    if (
        (record.time is None and (record.timestamp or record.created_at))
        or (record.success is None and (record.passed or record.failed))
        or (record.context is None and record.context_hash)
        or record.finish_reason
        or record.stop_reason
    ):
        return None
    return record
