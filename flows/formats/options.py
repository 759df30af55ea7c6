"""The choices that override what is detected from a source's content."""

from openworld.flows.formats import traces
from openworld.flows.formats.columns import parse_map
from openworld.flows.formats.encodings import check_encoding
from openworld.schemas.config import Config
from openworld.schemas.errors import UsageError

FORMATS = (
    "jsonl",
    "json",
    "csv",
    "tsv",
    "parquet",
    "protobuf",
    *dict.fromkeys((*traces.SESSIONS, *traces.FORMATS)),
)


def check_options(config: Config, format: str | None) -> None:
    """Raise `UsageError` now, and not in the middle of a run."""
    if format is not None and format not in FORMATS:
        raise UsageError(f"unknown format {format!r}: choose from {', '.join(FORMATS)}")
    parse_map(config.input.map)
    if config.input.encoding is not None:
        check_encoding(config.input.encoding)
