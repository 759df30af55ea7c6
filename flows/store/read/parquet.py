"""Typed Parquet for exports. Events have the same columns here as in their sinks."""

from collections.abc import Iterable
from itertools import islice
from typing import BinaryIO

import pyarrow.parquet as pq

from openworld.flows.store.read.outcomes import StoredOutcome
from openworld.schemas.arrow import EVENT_SCHEMA, schema_of, to_table
from openworld.schemas.base import Value
from openworld.schemas.gap import Gap

_GROUP_ROWS = 10_000  # held in memory at once. Larger row groups would compress a little better

OUTCOME_SCHEMA = schema_of(StoredOutcome)
_SCHEMAS = {"outcomes": OUTCOME_SCHEMA, "gaps": schema_of(Gap), "events": EVENT_SCHEMA}


def write(name: str, rows: Iterable[Value], file: BinaryIO) -> int:
    """Write the dataset `name`, and return its number of rows."""
    schema, rest, count = _SCHEMAS[name], iter(rows), 0
    with pq.ParquetWriter(file, schema, compression="zstd") as writer:
        while group := list(islice(rest, _GROUP_ROWS)):
            writer.write_table(to_table(group, schema))
            count += len(group)
    return count
