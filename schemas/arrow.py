"""Events as an Arrow table: one set of columns for all types, null where a type lacks the field."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import msgspec
import pyarrow as pa

from openworld.schemas.base import Value
from openworld.schemas.events import SCHEMA_VERSION

_TIME = pa.timestamp("us", tz="UTC")
_EFFECT = pa.struct(
    (f"{name}_{when}", kind)
    for when in ("before", "after")
    for name, kind in (("failures", pa.int64()), ("outcomes", pa.int64()), ("rate", pa.float64()))
)
_SOLUTION = pa.struct(
    [
        ("id", pa.string()),
        ("description", pa.string()),
        ("action", pa.string()),  # JSON, since each kind has its own arguments
        ("confidence", pa.float64()),
        ("source", pa.string()),
        ("applied_at", _TIME),
        ("effect", _EFFECT),
        ("withdrawn_at", _TIME),
    ]
)

EVENT_SCHEMA = pa.schema(
    [
        ("event_id", pa.string()),
        ("type", pa.string()),
        ("context_hash", pa.string()),
        ("sequence", pa.int64()),
        ("time", _TIME),
        ("schema_version", pa.int32()),
        ("outcome_id", pa.string()),
        ("result", pa.string()),
        ("novelty", pa.float64()),
        ("response", pa.string()),
        ("cluster_id", pa.string()),
        ("distance", pa.float64()),
        ("fingerprint_id", pa.string()),
        ("similarity", pa.float64()),
        ("member_count", pa.int64()),
        ("density", pa.float64()),
        ("change", pa.string()),
        ("merged_id", pa.string()),
        ("gap_id", pa.string()),
        ("old_status", pa.string()),
        ("new_status", pa.string()),
        ("severity", pa.string()),
        ("title", pa.string()),
        ("regressed", pa.bool_()),
        ("solutions", pa.list_(pa.field("element", _SOLUTION))),
        ("solution", _SOLUTION),
        ("reason", pa.string()),
        ("exploration_bonus", pa.float64()),
        ("expires_at", _TIME),
        ("learning_category", pa.string()),
        ("confidence_change", pa.float64()),
        ("kind", pa.string()),
        ("subject", pa.string()),
        ("verdict_source", pa.string()),
        ("reopened", pa.bool_()),
        ("split_from", pa.string()),
    ],
    metadata={"openworld.schema_version": str(SCHEMA_VERSION)},
)


def to_table(values: Sequence[Value], schema: pa.Schema) -> pa.Table:
    return pa.Table.from_pylist([_row(value) for value in values], schema=schema)


def _row(value: Value) -> dict[str, Any]:
    row: dict[str, Any] = msgspec.to_builtins(value, builtin_types=[datetime])
    for solution in [row["solution"]] if "solution" in row else row.get("solutions", ()):
        solution["action"] = msgspec.json.encode(solution["action"]).decode()
    return row
