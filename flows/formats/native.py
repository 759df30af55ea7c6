"""The fast way, for a JSON object that is an outcome record as it stands."""

import msgspec

from openworld.flows.formats.jsonl import MAX_NESTING
from openworld.schemas.outcome import OutcomeRecord


class _PlainRecord(OutcomeRecord, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Any other field may be one of these under another name, or a score."""


_DECODER = msgspec.json.Decoder(_PlainRecord)


def read_native(content: bytes) -> OutcomeRecord | None:
    """Return None if the record needs the slow way, which then reads it or says what is wrong."""
    if content.count(b"[") + content.count(b"{") > MAX_NESTING:
        return None
    try:
        return _DECODER.decode(content if content.isascii() else content.decode())
    except (msgspec.DecodeError, UnicodeError):
        return None
