"""Passes all the users' text in the store through a function, as an upgrade must."""

from collections.abc import Callable
from typing import Any, TypeAlias

import msgspec
from sqlalchemy import Column, Connection, LargeBinary, Table, Text, select, type_coerce

from openworld.flows.store import tables
from openworld.flows.store.columns import AnyText, Json
from openworld.flows.store.read.pages import FETCH_ROWS
from openworld.flows.store.write import indexing

# Takes a string or plain data, and the name of its column.
Rewrite: TypeAlias = Callable[[Any, str], Any]

_PACKED = (tables.knowledge, tables.imports)  # the bodies in MessagePack that hold text


def rewrite_text(connection: Connection, rewrite: Rewrite) -> bool:
    """Return whether anything changed."""
    changed = [
        table
        for table in tables.metadata.sorted_tables
        if connection.exec_driver_sql(f"SELECT 1 FROM {table.name} LIMIT 1").first()
        for column in table.columns
        if _rewrite_column(connection, table, column, rewrite)
    ]
    if tables.outcomes in changed:
        indexing.index_all(connection)
    return bool(changed)


def _rewrite_column(connection: Connection, table: Table, column: Column[Any], rewrite: Rewrite) -> bool:
    codec: Any = None
    stored_as = column.type
    if isinstance(column.type, Json) or column is tables.inbox.c.body:
        codec, stored_as = msgspec.json, Text()
    elif table in _PACKED and column.name == "body":
        codec, stored_as = msgspec.msgpack, LargeBinary()
    elif column.primary_key or not isinstance(column.type, AnyText):
        return False
    query = select(type_coerce(column, stored_as), *table.primary_key).where(column.is_not(None))
    changes = []
    for stored, *key in connection.execute(query.execution_options(yield_per=FETCH_ROWS)):
        old = codec.decode(stored) if codec else stored
        if (new := rewrite(old, column.name)) != old:
            new = codec.encode(new) if codec else new
            changes.append((key, new.decode() if codec is msgspec.json else new))
    for key, new in changes:
        row = [each == value for each, value in zip(table.primary_key, key, strict=True)]
        connection.execute(table.update().where(*row).values({column: type_coerce(new, stored_as)}))
    return bool(changes)
