"""Limits on what one document may become. A few bytes can spell a value that takes hundreds in memory."""

from collections.abc import Iterable

from openworld.flows.formats.rejects import reject
from openworld.schemas.config import LimitsConfig
from openworld.schemas.errors import BadRecordError
from openworld.schemas.outcome import Origin, Reject
from openworld.schemas.records import Record

MOST_RECORDS = 500_000  # in one document: more than 64 MiB of real spans hold
MOST_REJECTS = 10_000
# What a decoded value takes, about: an object or a list, and any other.
CONTAINER_BYTES, SCALAR_BYTES = 200, 40
_LEAST_BUDGET = 256 << 20
_GROWTH = 8  # OTLP's JSON with nothing but short attributes grows about this much


class TooLargeError(BadRecordError):
    """A document holds more records or values than may be read at once."""


def memory_budget(size: int) -> int:
    """Return the bytes of memory that a document of this size may take once it is decoded."""
    return max(_LEAST_BUDGET, _GROWTH * size)


def too_many_values(size: int) -> TooLargeError:
    cause = f"the document has so many values that they would take over {memory_budget(size) >> 20} MiB"
    return TooLargeError(f"{cause}: split it")


def check_expansion(size: int, compressed: int, limits: LimitsConfig) -> None:
    if size > max(limits.document_bytes, compressed * limits.expansion):
        raise TooLargeError(
            f"the data expands to over {limits.expansion:,} times its size (limits.expansion)"
        )


def check_count(records: int, most: int) -> None:
    if records > most:
        raise TooLargeError(f"there are over {most:,} records in one batch: send smaller batches")


def bounded(records: Iterable[Record], most: int, origin: Origin) -> list[Record]:
    """Collect a document's records. Raise past `most`, and give up where it is bad throughout."""
    taken: list[Record] = []
    rejects = 0
    for record in records:
        taken.append(record)
        check_count(len(taken), most)
        if (rejects := rejects + isinstance(record, Reject)) > MOST_REJECTS:
            cause = f"the document has over {MOST_REJECTS:,} bad records. The rest is not read"
            return [*taken, reject(origin, cause, b"")]
    return taken
