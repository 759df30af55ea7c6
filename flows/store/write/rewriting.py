"""Passes all the users' text in the store through a function, as an upgrade must."""

from collections.abc import Callable
from typing import Any, TypeAlias

import msgspec
from sqlalchemy import Column, Connection, LargeBinary, Table, Text, select, type_coerce

from openworld.flows.store import outcome_words, request_words, tables
from openworld.flows.store.columns import AnyText, Json

# Takes a string or plain data, and the name of its column.
Rewrite: TypeAlias = Callable[[Any, str], Any]

_FETCH_ROWS = 1_000
_PACKED = (tables.knowledge, tables.imports)  # the bodies in MessagePack that hold text


def rewrite_text(connection: Connection, rewrite: Rewrite) -> bool:
    """Return whether anything changed."""
    filled = [each for each in tables.metadata.sorted_tables if _has_rows(connection, each)]
    changed = {
        (table.name, column.name)
        for table in filled
        for column in table.columns
        if _rewrite_column(connection, table, column, rewrite)
    }
    if ("outcomes", "text") in changed:
        request_words.index_all(connection)
    if any(table == "outcomes" for table, _ in changed):
        outcome_words.index_all(connection)
    return bool(changed)


def _has_rows(connection: Connection, table: Table) -> bool:
    return connection.exec_driver_sql(f"SELECT 1 FROM {table.name} LIMIT 1").first() is not None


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
    for stored, *key in connection.execute(query.execution_options(yield_per=_FETCH_ROWS)):
        old = codec.decode(stored) if codec else stored
        if (new := rewrite(old, column.name)) != old:
            new = codec.encode(new) if codec else new
            changes.append((key, new.decode() if codec is msgspec.json else new))
    for key, new in changes:
        row = [each == value for each, value in zip(table.primary_key, key, strict=True)]
        connection.execute(table.update().where(*row).values({column: type_coerce(new, stored_as)}))
    return bool(changes)
