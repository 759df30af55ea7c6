"""How a file or a pipe would be read, found without any state."""

import os
import select
from contextlib import ExitStack
from itertools import pairwise
from typing import Any

from msgspec import field

from openworld.flows.formats import check_options
from openworld.flows.formats.objects import Findings
from openworld.flows.formats.traces import SESSIONS
from openworld.flows.privacy import Redactor
from openworld.flows.sources.bookmarks import Bookmarks
from openworld.flows.sources.fragments import FragmentReader, fragment_day
from openworld.flows.sources.listing import STDIN, Listing
from openworld.flows.sources.readers import FileReader, PipeReader
from openworld.flows.system.disk import attempt
from openworld.operators.facts.verdict import judge
from openworld.operators.join.assembly import assemble
from openworld.operators.signals.run import failing_signals
from openworld.schemas.base import Value
from openworld.schemas.config import Config
from openworld.schemas.errors import UsageError
from openworld.schemas.outcome import Outcome, Reject
from openworld.schemas.records import LateScore, Record

# Reading stops at either. More would count more of a large file, and take longer.
_MOST_RECORDS = 10_000
_MOST_BYTES = 64 << 20


class Inspection(Value, frozen=True, kw_only=True):
    source: str
    format: str  # as --format names it
    layout: str  # which differs from `format` for traces and transcripts
    compressed: bool = False
    compression: str | None = None
    encoding: str | None = None  # None for binary formats
    separator: str | None = None
    header_line: int | None = None
    date_order: str | None = None  # None unless an option or an ambiguous date settled it
    out_of_order: bool = False
    mapping: dict[str, str] = field(default_factory=dict)
    unused: list[str] = field(default_factory=list)
    likely_verdicts: list[str] = field(default_factory=list)  # paths, if no outcome has a verdict
    complete: bool = True  # the counts cover all of the source
    outcome_count: int
    failure_count: int = 0
    success_count: int = 0
    score_count: int = 0
    reject_count: int
    outcomes: list[Outcome]
    rejects: list[Reject]


def inspect_source(path: str, config: Config, format: str | None, most: int = _MOST_RECORDS) -> Inspection:
    check_options(config, format)
    listing = Listing([path])
    listing.check()
    if path != STDIN and os.path.isdir(path):  # noqa: PTH112
        raise UsageError(f"{path} is a folder: name one of its files")
    entry, findings = next(listing.entries()), Findings()
    with ExitStack() as stack, attempt("read", entry.source):
        descriptor = os.dup(0) if path == STDIN else os.open(path, os.O_RDONLY)
        stack.callback(os.close, descriptor)
        reader: FileReader | PipeReader
        if entry.status is None:
            reader = PipeReader(descriptor, entry.source, config, format, findings=findings)
        elif day := fragment_day(entry.path):
            records = FragmentReader(descriptor, entry.source, config, day).read() or []
            return _describe(
                records, findings, config, source=entry.source, format="fragment", layout="markdown"
            )
        else:
            reader = FileReader(descriptor, entry.source, config, format, Bookmarks(), findings=findings)
        records, complete = _first_records(reader, most)
    return _describe(records, findings, config, complete=complete, **_layout(reader, findings))


def _first_records(reader: FileReader | PipeReader, most: int) -> tuple[list[Record], bool]:
    records: list[Record] = []
    while len(records) < most and not (records and reader.position > _MOST_BYTES):
        if (batch := reader.read()) is not None:
            records += batch
        elif isinstance(reader, FileReader) or reader.ended:
            return records, True
        else:
            select.select([reader.descriptor], [], [])
    return records, False


def _layout(reader: FileReader | PipeReader, findings: Findings) -> dict[str, Any]:
    layout, parser = reader.decoder.layout, reader.parser
    kind, header = (layout.kind, layout.header) if layout else ("unreadable", None)
    kind_name: str = "tsv" if header and header.separator == "\t" else kind
    formats = [name for name in findings.formats if name != "score" or not findings.mapping]
    if kind in SESSIONS:  # its requests are framed as transcripts
        formats, kind_name = [kind], "jsonl"
    elif kind == "eval":
        formats, kind_name = ["inspect"], "zip"
    encoding = reader.decoder.encoding or parser.guessed_encoding or "utf-8"
    return {
        "source": reader.source,
        "format": "otlp" if kind == "protobuf" else formats[0] if formats else kind_name,
        "layout": kind_name,
        "compressed": reader.decoder.compression is not None,
        "compression": reader.decoder.compression,
        "encoding": encoding if kind in ("jsonl", "json", "csv") else None,
        "separator": header.separator if header else None,
        "header_line": header.line if header else None,
        "date_order": None if parser.date_order == "auto" else parser.date_order,
    }


def _describe(records: list[Record], findings: Findings, config: Config, **layout: Any) -> Inspection:
    redactor = Redactor(config.privacy)
    results = list(assemble(map(redactor.record, records), config))
    outcomes = [result for result in results if isinstance(result, Outcome)]
    verdicts = [judge(outcome, failing_signals(config.failure)).failed for outcome in outcomes]
    given = any(outcome.success is not None or outcome.outcome for outcome in outcomes)
    used = {part for path in findings.mapping.values() for part in (*path.split(", "), path.split(".")[0])}
    return Inspection(
        **layout,
        out_of_order=any(b.time < a.time for a, b in pairwise(outcomes)),
        mapping=findings.mapping,
        unused=[redactor.text(name) for name in findings.columns if name and name not in used],
        likely_verdicts=[] if given else list(map(redactor.text, findings.likely_verdicts)),
        outcome_count=len(outcomes),
        failure_count=verdicts.count(True),
        success_count=verdicts.count(False),
        score_count=sum(isinstance(record, LateScore) for record in records),
        reject_count=len(results) - len(outcomes),
        outcomes=outcomes,
        rejects=[result for result in results if isinstance(result, Reject)],
    )
