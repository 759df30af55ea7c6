"""Typed Parquet for exports. Events have the same columns here as in their sinks."""

from collections.abc import Iterable
from itertools import islice
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from openworld.schemas.arrow import EVENT_SCHEMA, to_table
from openworld.schemas.base import Value

_METADATA = {"openworld.schema_version": "1"}
_GROUP_ROWS = 10_000  # held in memory at once. Larger row groups would compress a little better

_TEXT, _COUNT, _NUMBER, _TIME = pa.string(), pa.int64(), pa.float64(), pa.timestamp("us", tz="UTC")

OUTCOME_SCHEMA = pa.schema(
    {
        "id": _TEXT,
        "time": _TIME,
        "context_hash": _TEXT,
        "text": _TEXT,
        "failed": pa.bool_(),
        "error": _TEXT,
        "tools": pa.list_(_TEXT),
        "result": _TEXT,
        "novelty": _NUMBER,
        "cluster_id": _TEXT,
        "gap_id": _TEXT,
        "response": _TEXT,
        "steps": pa.list_(pa.struct(dict.fromkeys(("tool", "arguments", "error", "result", "agent"), _TEXT))),
        "turns": pa.list_(pa.struct({"role": _TEXT, "text": _TEXT, "steps_before": _COUNT})),
        "tokens": _COUNT,
        "seconds": _NUMBER,
        "attributes": pa.map_(_TEXT, _TEXT),
        "verdict_source": _TEXT,
        "signals": pa.list_(_TEXT),
        "session_id": _TEXT,
        "user_id": _TEXT,
        "release": _TEXT,
        "url": _TEXT,
        "timed": pa.bool_(),
        "number": _COUNT,
    },
    metadata=_METADATA,
)

_GAP_SCHEMA = pa.schema(
    {
        "id": _TEXT,
        "kind": _TEXT,
        "subject": _TEXT,
        "verdict_source": _TEXT,
        "context_hash": _TEXT,
        "context": pa.map_(_TEXT, _TEXT),
        "title": _TEXT,
        "description": _TEXT,
        "category": _TEXT,
        "severity": _TEXT,
        "status": _TEXT,
        "regressed": pa.bool_(),
        "failure_count": _COUNT,
        "outcome_count": _COUNT,
        "session_count": _COUNT,
        "request_count": _COUNT,
        "always_failing_count": _COUNT,
        "failure_rate": _NUMBER,
        "failure_rate_interval": pa.list_(_NUMBER),
        "baseline_rate": _NUMBER,
        "baseline_source": _TEXT,
        "expected_rate": _NUMBER,
        "avoidable_failures": _COUNT,
        "negative_attribution_sum": _NUMBER,
        "low_confidence_count": _COUNT,
        "examples": pa.list_(_TEXT),
        "causes": pa.list_(
            pa.struct({"kind": _TEXT, "value": _TEXT, "share": _NUMBER, "baseline_share": _NUMBER})
        ),
        "onset": _TIME,
        "first_seen": _TIME,
        "last_seen": _TIME,
        "confirmed_at": _TIME,
        "solutions": EVENT_SCHEMA.field("solutions").type,
        "snooze": pa.struct({"until": _TIME, "failure_count": _COUNT}),
        "escalated": pa.bool_(),
        "resolved_in": _TEXT,
        "out_of_scope_elsewhere": pa.bool_(),
        "reopened": pa.bool_(),
        "detected_title": _TEXT,
        "split_from": _TEXT,
        "split_command": _COUNT,
        "last_command": _COUNT,
    },
    metadata=_METADATA,
)
_SCHEMAS = {"outcomes": OUTCOME_SCHEMA, "gaps": _GAP_SCHEMA, "events": EVENT_SCHEMA}


def write(name: str, rows: Iterable[Value], file: BinaryIO) -> int:
    """Write the dataset `name`, and return its number of rows."""
    schema, rest, count = _SCHEMAS[name], iter(rows), 0
    with pq.ParquetWriter(file, schema, compression="zstd") as writer:
        while group := list(islice(rest, _GROUP_ROWS)):
            writer.write_table(to_table(group, schema))
            count += len(group)
    return count
