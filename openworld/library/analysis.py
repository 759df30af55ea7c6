"""`openworld.analyze` and its report."""

import math
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass

import pyarrow as pa

from openworld.flows.runtime.in_memory import run_in_memory
from openworld.flows.sources.memory import Source
from openworld.flows.store import StoredOutcome, gap_name, open_memory_store
from openworld.library.arguments import Settings, checked_source, read_settings, usage_as_value_error
from openworld.library.tables import Rows, paragraph
from openworld.operators.text.shares import percent
from openworld.schemas.arrow import schema_of, to_table
from openworld.schemas.config import StoreConfig
from openworld.schemas.gap import Gap, Status
from openworld.schemas.novelty import Cluster
from openworld.schemas.outcome import Reject


class _Gaps(Rows):
    caption = "Gaps"

    @staticmethod
    def cells(gap: Gap) -> dict[str, object]:
        return {
            "Id": gap.id[:8],
            "Gap": gap_name(gap),
            "Severity": gap.severity,
            "Failed": f"{gap.failure_count:,} of {gap.outcome_count:,}",
            "Baseline": percent(gap.baseline_rate),
            "Category": gap.category,
            "Context": " ".join(f"{key}={value}" for key, value in gap.context.items()),
            "Example": next(iter(gap.examples), ""),
        }


class _Clusters(Rows):
    caption = "Clusters of novel requests"

    @staticmethod
    def cells(cluster: Cluster) -> dict[str, object]:
        example = next(iter(cluster.examples), "")
        return {"Id": cluster.id[:8], "Requests": f"{cluster.member_count:,}", "Example": example}


class _Rejects(Rows):
    caption = "Rejected records"

    @staticmethod
    def cells(reject: Reject) -> dict[str, object]:
        return {"Place": f"{reject.source}:{reject.position}", "Cause": reject.cause, "Record": reject.record}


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
        gaps = [f"  {gap.id[:8]}  {gap.failure_count:,} failed  {gap_name(gap)!r}" for gap in self.gaps[:10]]
        return "\n".join([self._counts(), *self.warnings, *gaps])

    def _repr_html_(self) -> str:
        others = [rows for rows in (_Clusters(self.clusters), _Rejects(self.rejects)) if rows]
        tables = (rows._repr_html_() for rows in (_Gaps(self.gaps), *others))
        return "".join([*map(paragraph, [self._counts(), *self.warnings]), *tables])

    def _counts(self) -> str:
        failed = self.outcomes["failed"].to_pylist().count(True)
        return (
            f"Outcomes: {len(self.outcomes):,}, of which {failed:,} failed. Rejected: {len(self.rejects):,}. "
            f"Gaps: {len(self.gaps):,} confirmed, {len(self.monitoring):,} monitoring."
        )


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
    with usage_as_value_error():
        source, settings = checked_source(source), read_settings(config, map)
        with closing(open_memory_store(StoreConfig(retention_days=math.inf))) as store:
            rejects, summary = run_in_memory(source, settings, format, store.write)
            with store.reading() as reader:
                outcomes = to_table(list(reader.outcomes()), schema_of(StoredOutcome))
                warnings = _warnings(outcomes, rejects, summary.repeated)
                return Report(
                    gaps=_Gaps(reader.gaps(Status.CONFIRMED)),
                    monitoring=_Gaps(reader.gaps(Status.MONITORING)),
                    clusters=_Clusters(reader.clusters()),
                    outcomes=outcomes,
                    rejects=_Rejects(rejects),
                    repeat_count=summary.repeated,
                    warnings=warnings,
                )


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
