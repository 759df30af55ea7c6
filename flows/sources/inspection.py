"""How a file or a pipe would be read, found without any state."""

import os
from collections import defaultdict
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from select import select
from typing import Any

from msgspec import field

from openworld.flows.formats import values
from openworld.flows.formats.columns import leaves, parse_map
from openworld.flows.formats.layouts import check_options
from openworld.flows.formats.outcomes import Reading
from openworld.flows.formats.parser import Parser
from openworld.flows.formats.rows import Row
from openworld.flows.formats.traces.documents import SESSIONS
from openworld.flows.formats.traces.scores import read_verdict
from openworld.flows.privacy import Redactor
from openworld.flows.sources.bookmarks import Bookmarks, Prefix
from openworld.flows.sources.listing import Entry, Listing, fragment_day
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


class _Findings:
    """How a source has been read so far."""

    def __init__(self) -> None:
        self.formats: list[str] = []
        self.mapping: dict[str, str] = {}
        self.columns: dict[str, None] = {}  # an ordered set
        self.flags = defaultdict[str, set[bool | None]](set)  # each path's values, as verdicts

    def note(self, document: object, format: str | None, reading: Reading) -> None:
        for path, value in leaves(document) if format in (None, "chat") else ():
            if not values.is_nothing(value):
                self.flags[path].add(flag if isinstance(flag := values.to_bool(value), bool) else None)
        if format:
            self.formats.append(format)
            self.mapping |= parse_map(reading.config.input.map)
        elif isinstance(document, dict):
            self.columns |= dict.fromkeys(document)
            row, rules = Row(document, reading), reading.config.failure
            self.mapping |= row.columns
            verdicts = {n: read_verdict({n: cell}, rules, reading.scales) for n, cell in row.scores().items()}
            scores = [name for name, verdict in verdicts.items() if verdict is not None]
            if scores and "score" not in row.columns:
                self.mapping["score"] = ", ".join(scores)


def inspect_source(path: str, config: Config, format: str | None, most: int = _MOST_RECORDS) -> Inspection:
    check_options(config, format)
    (listing := Listing([path])).check()
    if path != "-" and Path(path).is_dir():
        raise UsageError(f"{path} is a folder: name one of its files")
    entry, findings, records = next(listing.entries()), _Findings(), list[Record]()
    with ExitStack() as stack, attempt("read", entry.source):
        if day := fragment_day(entry.path):
            from openworld.flows.formats.fragments import read_note  # slow to import

            records = read_note(entry.path, entry.source, day, config)
            return _describe(entry, records, findings, config, format="fragment", layout="markdown")
        reader: FileReader | PipeReader
        if entry.status:
            prefix = Prefix(descriptor := entry.open(), entry.source, Bookmarks())
            reader = FileReader(prefix, config, format, findings.note)
        else:
            reader = PipeReader(entry, Parser(config, format, observe=findings.note))
            descriptor = reader.descriptor
        stack.callback(os.close, descriptor)
        cut = False
        for batch in reader.batches:
            records += batch or ()
            if cut := len(records) >= most or (bool(records) and reader.parser.decoder.size > _MOST_BYTES):
                break
            if batch is None:
                select([descriptor], [], [])
    return _describe(entry, records, findings, config, complete=not cut, **_layout(reader.parser, findings))


def _layout(parser: Parser, findings: _Findings) -> dict[str, Any]:
    decoder, date_order = parser.decoder, parser.config.input.date_order
    kind, header = decoder.layout.kind, decoder.layout.header
    layout = "tsv" if header and header.separator == "\t" else kind
    format = next((name for name in findings.formats if name != "score" or not findings.mapping), layout)
    if kind in SESSIONS:  # its requests are framed as transcripts
        format, layout = kind, "jsonl"
    elif kind == "eval":
        format, layout = "inspect", "zip"
    return {
        "format": "otlp" if kind == "protobuf" else format,
        "layout": layout,
        "compressed": decoder.compression is not None,
        "compression": decoder.compression,
        "encoding": decoder.encoding if kind in ("jsonl", "json", "csv") else None,
        "separator": header and header.separator,
        "header_line": header and header.line,
        "date_order": None if date_order == "auto" else date_order,
    }


def _describe(
    entry: Entry, records: list[Record], findings: _Findings, config: Config, **layout: Any
) -> Inspection:
    redactor = Redactor(config.privacy)
    results = list(assemble(map(redactor.record, records), config))
    outcomes = [result for result in results if isinstance(result, Outcome)]
    verdicts = [judge(outcome, failing_signals(config.failure)).failed for outcome in outcomes]
    has_verdicts = any(outcome.success is not None or outcome.outcome for outcome in outcomes)
    has_verdicts |= not outcomes and "success" in findings.mapping
    two_valued = [path for path, seen in findings.flags.items() if seen == {True, False}]
    used = {part for path in findings.mapping.values() for part in (*path.split(", "), path.split(".")[0])}
    return Inspection(
        source=entry.source,
        **layout,
        out_of_order=any(b.time < a.time for a, b in pairwise(outcomes)),
        mapping=findings.mapping,
        unused=[redactor.text(name) for name in findings.columns if name and name not in used],
        likely_verdicts=[] if has_verdicts else list(map(redactor.text, two_valued)),
        outcome_count=len(outcomes),
        failure_count=verdicts.count(True),
        success_count=verdicts.count(False),
        score_count=sum(isinstance(record, LateScore) for record in records),
        reject_count=len(results) - len(outcomes),
        outcomes=outcomes,
        rejects=[result for result in results if isinstance(result, Reject)],
    )
