"""One message of a queue, in any format."""

from collections.abc import Iterator
from contextlib import suppress

from openworld.flows.formats.decoder import Decoder
from openworld.flows.formats.frames import Frame, too_long
from openworld.flows.formats.native import read_native, takes_native
from openworld.flows.formats.outcomes import Reading
from openworld.flows.formats.parser import Parser
from openworld.flows.formats.rejects import reject
from openworld.flows.formats.sizes import MOST_RECORDS, TooLargeError, bounded
from openworld.schemas.config import Config
from openworld.schemas.errors import BadRecordError
from openworld.schemas.outcome import Origin
from openworld.schemas.records import Record
from openworld.schemas.time import Seconds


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
    decoder = Decoder(config, format)
    parser = Parser(decoder, config, format, unknown_scales=unknown_scales)

    def parsed() -> Iterator[Record]:
        size = 0
        for number, frame in enumerate(decoder.read_all([payload])):
            if (size := size + len(frame.content) + 1) > limit:
                raise TooLargeError(too_long("message", limit))
            frame = frame if frame.content else Frame(frame.position, payload, frame.fault)
            yield from parser.parse(frame, origin, source_time=default_time, now=now, item=number)

    try:
        records = bounded(parsed(), MOST_RECORDS, origin)
    except TooLargeError as error:
        return [reject(origin, str(error), payload)]
    if not records and decoder.layout.header:  # a word such as `prompt` reads as a header
        return [reject(origin, "the message is not JSON, and as CSV it has no rows", payload)]
    return records
