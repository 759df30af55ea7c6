"""One message of a queue, in any format."""

from collections.abc import Iterator

from openworld.flows.formats.decoder import Decoder
from openworld.flows.formats.frames import Frame, too_long
from openworld.flows.formats.native import read_native
from openworld.flows.formats.objects import takes_native
from openworld.flows.formats.outcomes import Reading, make_outcome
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
    limits = config.limits
    content = payload.strip()
    native = takes_native(config, format) and len(content) <= limits.record_bytes
    if native and (record := read_native(content)):
        try:
            return [make_outcome(record, content, Reading(origin, default_time, now, config))]
        except BadRecordError as error:
            return [reject(origin, str(error), content)]
    if len(payload) > limits.document_bytes:
        return [reject(origin, too_long("message", limits.document_bytes, "document_bytes"), payload)]
    decoder = Decoder(config, format)
    parser = Parser(decoder, config, format, unknown_scales=unknown_scales)

    def parsed() -> Iterator[Record]:
        size = 0
        for number, frame in enumerate(decoder.read_all([payload])):
            if (size := size + len(frame.content) + 1) > limits.document_bytes:
                raise TooLargeError(too_long("message", limits.document_bytes, "document_bytes"))
            frame = frame if frame.content else Frame(frame.position, payload, frame.fault)
            yield from parser.parse(frame, origin, source_time=default_time, now=now, item=number)

    try:
        records = bounded(parsed(), MOST_RECORDS, origin)
    except TooLargeError as error:
        return [reject(origin, str(error), payload)]
    if not records and decoder.layout and decoder.layout.header:  # a word such as `prompt` reads as a header
        return [reject(origin, "the message is not JSON, and as CSV it has no rows", payload)]
    return records
