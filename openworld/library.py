"""The analysis as functions, for notebooks and tests. Importing this module loads the engine."""

import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from html import escape
from typing import Any, TypeAlias

import pyarrow as pa
from msgspec.structs import asdict

from openworld.configuration import load_config
from openworld.flows.queries.formatting import short
from openworld.flows.queries.report import kind, rate, sections
from openworld.flows.runtime.in_memory import NoOutcomesError, compare_sources, run_in_memory
from openworld.flows.sources.memory import Source, as_paths
from openworld.flows.store import StoredOutcome, gap_name, open_memory_store
from openworld.operators.text.shares import percent
from openworld.operators.text.words import shorten
from openworld.schemas import comparison
from openworld.schemas.arrow import schema_of, to_table
from openworld.schemas.config import Config, StoreConfig
from openworld.schemas.errors import UsageError
from openworld.schemas.gap import Gap, Status
from openworld.schemas.novelty import Cluster
from openworld.schemas.outcome import Reject

__all__ = ["Comparison", "Report", "analyze", "compare"]

Settings: TypeAlias = str | os.PathLike[str] | Mapping[str, Mapping[str, object]] | None

_ROWS = 20  # shown of a list. The object has them all
_CELL_CHARACTERS = 200
_PLAIN = 'class="tex2jax_ignore mathjax_ignore"'  # keeps MathJax from reading users' text as formulas


@dataclass(frozen=True, kw_only=True, repr=False)
class Report:
    """What `openworld run` would find on new state."""

    gaps: list[Gap]  # confirmed, worst first
    monitoring: list[Gap]  # with too little evidence to be confirmed
    clusters: list[Cluster]  # largest first
    outcomes: pa.Table  # with the columns of `openworld export outcomes`
    rejects: list[Reject]
    repeat_count: int  # records dropped for a repeated id
    warnings: list[str]  # why the report may have missed gaps

    def __repr__(self) -> str:
        gaps = [
            f"  {short(gap.id)}  {gap.failure_count:,} failed  {gap_name(gap)!r}" for gap in self.gaps[:10]
        ]
        return "\n".join([self._counts(), *self.warnings, *gaps])

    def _repr_html_(self) -> str:
        lists: list[Any] = [self.gaps, *filter(None, [self.clusters, self.rejects])]
        tables = (rows._repr_html_() for rows in lists)
        return "".join([*map(_paragraph, [self._counts(), *self.warnings]), *tables])

    def _counts(self) -> str:
        failed = self.outcomes["failed"].to_pylist().count(True)
        return (
            f"Outcomes: {len(self.outcomes):,}, of which {failed:,} failed. Rejected: {len(self.rejects):,}. "
            f"Gaps: {len(self.gaps):,} confirmed, {len(self.monitoring):,} monitoring."
        )


class Comparison(comparison.Comparison, frozen=True, kw_only=True):
    """What `openworld compare --json` prints, as attributes."""

    def __repr__(self) -> str:
        lines = (
            f"  {change.verdict}: {kind(change)} {change.title!r}, "
            f"from {rate(change.before)} to {rate(change.after)}"
            for change in (*self.overall, *self.worse[:10], *self.better[:10], *self.changed[:10])
            if not change.same_as
        )
        return "\n".join([self.summary, *lines])

    def _repr_html_(self) -> str:
        tables = (_table(*section) for section in sections(self))
        return "".join([_paragraph(self.summary), *tables, *map(_paragraph, self.notes)])


def analyze(
    source: Source,
    *,
    config: Settings = None,
    format: str | None = None,
    map: Mapping[str, str] | None = None,
) -> Report:
    """Find the gaps in records, a file, a folder, or a pandas, Polars or Arrow table. No state is touched.

    `config` is a TOML file, or sections such as `{"gaps": {"window_hours": 720}}`. `map` names the column
    of a field, such as `{"text": "question"}`. A bad record is in the report's `rejects`. A bad argument
    raises `TypeError`, `ValueError` or `FileNotFoundError`.
    """
    with _usage_as_value_error():
        source, settings = _checked_source(source), _read_settings(config, map)
        with closing(open_memory_store(StoreConfig(retention_days=math.inf))) as store:
            rejects, summary = run_in_memory(source, settings, format, store.write)
            with store.reading() as reader:
                outcomes = to_table(list(reader.outcomes()), schema_of(StoredOutcome))
                return Report(
                    gaps=_Rows("Gaps", reader.gaps(Status.CONFIRMED)),
                    monitoring=_Rows("Gaps", reader.gaps(Status.MONITORING)),
                    clusters=_Rows("Clusters of novel requests", reader.clusters()),
                    outcomes=outcomes,
                    rejects=_Rows("Rejected records", rejects),
                    repeat_count=summary.repeated,
                    warnings=_warnings(outcomes, rejects, summary.repeated),
                )


def compare(
    before: Source,
    after: Source,
    *,
    config: Settings = None,
    format: str | None = None,
    map: Mapping[str, str] | None = None,
    allow_missing: bool = False,
) -> Comparison:
    """Say what got worse or better between two sources. The arguments are as for `analyze`.

    `allow_missing` says that test cases were removed on purpose.
    A side with no usable record raises `ValueError`, so that it cannot pass for "no change".
    """
    with _usage_as_value_error():
        sources = _checked_source(before), _checked_source(after)
        found = compare_sources(*sources, _read_settings(config, map), format, allow_missing=allow_missing)
    return Comparison(**asdict(found))


def _read_settings(config: Settings, map: Mapping[str, str] | None) -> Config:
    """The environment applies as it does to a command. Sections that are given in code override it."""
    if not (config is None or isinstance(config, str | os.PathLike | Mapping)):
        raise TypeError(f"config must be a path or a dictionary of sections, not {type(config).__name__}")
    if map is not None and not (isinstance(map, Mapping) and all(isinstance(v, str) for v in map.values())):
        raise TypeError('map must be a dictionary of fields and their columns, such as {"text": "question"}')
    sections, file = (config, None) if isinstance(config, Mapping) else ({}, config)
    entries = tuple(f"{field}={column}" for field, column in (map or {}).items())
    return load_config(file, overrides=sections, flags={"input.map": entries})


def _checked_source(source: Source) -> Source:
    """Expand `~`, as no shell has, and raise `FileNotFoundError` before any work is done."""
    paths = [os.path.expanduser(path) for path in as_paths(source)]  # noqa: PTH111
    for path in paths:
        os.stat(path)  # noqa: PTH116 - Path("") would be the current folder
    return paths or source


@contextmanager
def _usage_as_value_error() -> Iterator[None]:
    try:
        yield
    except (UsageError, NoOutcomesError) as error:
        raise ValueError(str(error)) from None


def _warnings(outcomes: pa.Table, rejects: list[Reject], repeated: int) -> list[str]:
    said = []
    if not len(outcomes):
        said.append("No record could be used: see `rejects`." if rejects else "The source has no outcomes.")
    elif outcomes["failed"].null_count == len(outcomes):
        said.append(
            'No outcome has a verdict, so no failure can be found. Name one: map={"success": "NAME"}.'
        )
    if repeated:
        said.append(f"Records dropped as repeats: {repeated:,}.")
    return said


def _paragraph(text: str) -> str:
    return f"<p {_PLAIN}>{escape(text)}</p>"


def _table(caption: str, rows: Sequence[Mapping[str, object]]) -> str:
    def line(tag: str, cells: Iterable[object]) -> str:
        texts = (escape(shorten(str(cell), _CELL_CHARACTERS)) for cell in cells)
        return "<tr>" + "".join(f'<{tag} style="text-align: left">{text}</{tag}>' for text in texts) + "</tr>"

    if not rows:
        return _paragraph(f"{caption}: none")
    count = f"the first {_ROWS} of {len(rows):,}" if len(rows) > _ROWS else len(rows)
    body = "".join(line("td", row.values()) for row in rows[:_ROWS])
    grid = f"<table {_PLAIN}><thead>{line('th', rows[0])}</thead><tbody>{body}</tbody></table>"
    return _paragraph(f"{caption}: {count}") + grid


class _Rows(list[Any]):
    """A list of gaps, clusters or rejects that shows as a table."""

    def __init__(self, caption: str, items: Iterable[Gap | Cluster | Reject]) -> None:
        super().__init__(items)
        self._caption = caption

    def _repr_html_(self) -> str:
        return _table(self._caption, list(map(_cells, self)))


def _cells(item: Gap | Cluster | Reject) -> dict[str, object]:
    if isinstance(item, Reject):
        return {"Place": f"{item.source}:{item.position}", "Cause": item.cause, "Record": item.record}
    example = next(iter(item.examples), "")
    if isinstance(item, Cluster):
        return {"Id": short(item.id), "Requests": f"{item.member_count:,}", "Example": example}
    return {
        "Id": short(item.id),
        "Gap": gap_name(item),
        "Severity": item.severity,
        "Failed": f"{item.failure_count:,} of {item.outcome_count:,}",
        "Baseline": percent(item.baseline_rate),
        "Category": item.category,
        "Context": " ".join(f"{key}={value}" for key, value in item.context.items()),
        "Example": example,
    }
