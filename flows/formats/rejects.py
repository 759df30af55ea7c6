"""What is kept of a record that could not be used."""

from hashlib import blake2b

from openworld.flows.formats.encodings import valid_text
from openworld.operators.join.forgotten import cut_note
from openworld.schemas.base import derive_id
from openworld.schemas.outcome import Origin, Reject

# Enough to mend and resend an ordinary record with its vector, without a binary file flooding the store.
KEPT_BYTES = 65_536
_CAUSE_CHARACTERS = 500
_SEARCHED_BYTES = 1 << 21  # the longest record that is searched for its users


def reject(origin: Origin, cause: str, record: bytes, *, whole: bool = True) -> Reject:
    """Describe a bad record in bounded, valid text. `whole` is false if its end was never read."""
    source = valid_text(origin.source)
    record = record.rstrip(b"\r\n")
    kept = _as_text(record[:KEPT_BYTES])
    if max(len(record), len(kept)) > KEPT_BYTES or (kept and not whole):
        note = cut_note(_as_text(record) if whole and len(record) <= _SEARCHED_BYTES else "")
        kept = kept[: KEPT_BYTES - len(note)] + note
    return Reject(
        id=derive_id(source, origin.position, blake2b(record).hexdigest()),
        source=source,
        position=origin.position,
        cause=valid_text(cause[:_CAUSE_CHARACTERS]),
        record=kept,
    )


def _as_text(record: bytes) -> str:
    """Bytes that are not UTF-8 appear as escapes."""
    return record.decode(errors="backslashreplace").replace("\0", r"\x00")
