"""How a source's records are laid out: as the user says, or as its first bytes show."""

import re
from functools import partial
from itertools import pairwise

from openworld.flows.formats.columns import count_known, parse_map
from openworld.flows.formats.encodings import check_encoding
from openworld.flows.formats.frames import CONTROL_BYTE, looks_like_otlp_protobuf
from openworld.flows.formats.jsonl import object_in
from openworld.flows.formats.sessions import session_format
from openworld.flows.formats.tables import SEPARATORS, Header, find_header, guess_header
from openworld.flows.formats.traces.documents import READERS, SESSIONS
from openworld.schemas.base import Value
from openworld.schemas.config import Config
from openworld.schemas.errors import BadRecordError, UsageError

PARQUET_MARK = b"PAR1"
_OTHER_FILES = {  # by a pattern of their start
    rb".{257}ustar[\0 ]": "a tar archive: unpack it",
    b"PK\x03\x04": "a zip archive or an Excel workbook: unpack it, or save it as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel workbook: save it as CSV",
    b"\xfd7zXZ\0": "compressed with xz: pipe it in through `xz -dc`",
    b"BZh91AY&SY": "compressed with bzip2: pipe it in through `bzip2 -dc`",
    rb"\x1f\x8b|\x28\xb5\x2f\xfd": "compressed twice: unpack it once",
    b"SQLite format 3\0": "an SQLite database: export its table as CSV",
}
# A zip archive, by the name of its first member.
_EVAL_MARK = re.compile(
    rb"PK\x03\x04.{26}(?:_journal/|samples/|(?:header|summaries|reductions)\.json)", re.DOTALL
)
_OPENS_JSON = re.compile(r'[\s\x1e]*(?:\{\s*(?:"|$)|\[\s*(?:[{\]]|\[\s*(?:\{|$)|$))')
_SAMPLE_LINES = 200
FORMATS = ("jsonl", "json", "csv", "tsv", "parquet", "protobuf", *{**SESSIONS, **READERS})


class Layout(Value, frozen=True):
    kind: str  # jsonl, json, csv, parquet, protobuf, eval, unreadable, or the format of a session's log
    header: Header | None = None  # of CSV


def binary_layout(head: bytes, format: str | None) -> Layout | None:
    """Return None for what may be text, and raise `BadRecordError` for what cannot be read."""
    if format == "parquet" or head.startswith(PARQUET_MARK + b"\x15"):
        return Layout("parquet")
    if _EVAL_MARK.match(head) or (format == "inspect" and head.startswith(b"PK")):
        return Layout("eval")
    if format == "protobuf" or looks_like_otlp_protobuf(head):
        return Layout("protobuf")
    for mark, what in _OTHER_FILES.items():
        if re.match(mark, head, re.DOTALL):
            raise BadRecordError(f"the file is {what}")
    return None


def text_layout(head: bytes, format: str | None, config: Config, *, whole: bool) -> Layout | None:
    """Return None if only more of the source can tell, which is never so when the head is `whole`."""
    if not whole and b"\n" not in head.lstrip():
        return None
    if format and (format in ("jsonl", "json") or (format in SESSIONS and format not in READERS)):
        return Layout(format)
    if (session := session_format(head)) and format in (None, session):
        return Layout(session)
    lines = head.decode(errors="replace").split("\n")[:_SAMPLE_LINES]
    if not whole:
        lines.pop()
    opener = next((index for index, line in enumerate(lines) if _OPENS_JSON.match(line)), None)
    table = format in ("csv", "tsv")
    if not table and opener is not None and _has_json_lines(lines[opener:]):
        return Layout("jsonl")
    separators = "\t" if format == "tsv" else SEPARATORS
    known = partial(count_known, mapped=parse_map(config.input.map))
    header = find_header(lines if table else lines[:opener], separators, known)
    if not header and not table and opener is not None:
        return Layout("json")
    if not header and not whole:
        return None
    if not header and (table or not CONTROL_BYTE.search(head)):
        header = guess_header(lines, separators)
    if not header and table:
        header = find_header(lines, separators, len)
    return Layout("csv", header) if header else Layout("jsonl")


def _has_json_lines(lines: list[str]) -> bool:
    """Look past broken lines for an object that stands alone, and so is no item of an array."""
    lines = [stripped for line in lines if (stripped := line.strip())]
    if "{" in lines and "}" in lines:
        return False
    alone = (line for line, after in pairwise([*lines, ""]) if not after.startswith(("]", "}", ",")))
    return any(line == "{}" or (line.endswith("}") and object_in(line.encode())) for line in alone)


def check_options(config: Config, format: str | None) -> None:
    """Raise `UsageError` now, and not in the middle of a run."""
    if format is not None and format not in FORMATS:
        raise UsageError(f"unknown format {format!r}: choose from {', '.join(FORMATS)}")
    parse_map(config.input.map)
    if config.input.encoding is not None:
        check_encoding(config.input.encoding)
