"""Values as Arrow tables, with columns that follow from their types."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, get_args

import msgspec
import pyarrow as pa
from msgspec import inspect

from openworld.schemas.base import Value
from openworld.schemas.events import SCHEMA_VERSION, Event

_SCALARS = {
    inspect.BoolType: pa.bool_(),
    inspect.IntType: pa.int64(),
    inspect.FloatType: pa.float64(),
    inspect.StrType: pa.string(),
    inspect.EnumType: pa.string(),
    inspect.DateTimeType: pa.timestamp("us", tz="UTC"),
}


def schema_of(*kinds: type[Value], **fixed: pa.DataType) -> pa.Schema:
    """Return a column for each field of these types. `fixed` adds columns, or sets the types of some."""
    columns = {
        field.name: _arrow_type(inspect.type_info(field.type))
        for kind in kinds
        for field in msgspec.structs.fields(kind)
    }
    return pa.schema(columns | fixed, metadata={"openworld.schema_version": str(SCHEMA_VERSION)})


def _arrow_type(kind: inspect.Type) -> pa.DataType:
    match kind:
        case inspect.Metadata(type=inner) | inspect.UnionType(types=(inner, inspect.NoneType())):
            return _arrow_type(inner)
        case inspect.UnionType():  # a solution's action, as JSON, since each kind has its own arguments
            return pa.string()
        case inspect.StructType(fields=fields):
            return pa.struct({field.name: _arrow_type(field.type) for field in fields})
        case inspect.VarTupleType(item_type=item) | inspect.TupleType(item_types=(item, *_)):
            return pa.list_(pa.field("element", _arrow_type(item)))
        case inspect.DictType(key_type=key, value_type=value):
            return pa.map_(_arrow_type(key), _arrow_type(value))
    return _SCALARS[type(kind)]


# All types of event share one table. A cell is null where a type lacks the field.
EVENT_SCHEMA = schema_of(*get_args(Event), type=pa.string(), schema_version=pa.int32())


def to_table(values: Sequence[Value], schema: pa.Schema) -> pa.Table:
    return pa.Table.from_pylist([_row(value) for value in values], schema=schema)


def _row(value: Value) -> dict[str, Any]:
    row: dict[str, Any] = msgspec.to_builtins(value, builtin_types=[datetime])
    for solution in [row["solution"]] if "solution" in row else row.get("solutions", ()):
        solution["action"] = msgspec.json.encode(solution["action"]).decode()
    return row
