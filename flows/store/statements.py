"""Bulk writes, spelt for the connection's dialect."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, lru_cache
from importlib import import_module
from typing import Any

from sqlalchemy import Connection, Delete, Dialect, Executable, Table, UpdateBase, bindparam

from openworld.schemas.update import Update

Rows = Sequence[Mapping[str, object]]
_Parameter = tuple[str | None, object, Callable[[Any], Any] | None]  # a key of the rows, or a constant


def stamp(update: Update) -> dict[str, object]:
    """The columns that tell which update wrote a row."""
    return {"context_hash": update.context_hash, "revision": update.revision}


def upsert(connection: Connection, table: Table, rows: Rows) -> None:
    """Insert rows, over any that have the same primary key."""
    if rows:
        execute_kept(connection, _upsert(connection.dialect.name, table), rows)


def insert_new(connection: Connection, table: Table, rows: Rows) -> None:
    """Insert the rows that repeat no unique key."""
    if rows:
        execute_kept(connection, _insert_new(connection.dialect.name, table), rows)


def clear(connection: Connection, table: Table, context_hashes: Iterable[str]) -> None:
    """Delete all rows of these contexts."""
    rows = [{"context_hash": each} for each in context_hashes]
    execute_kept(connection, _delete(table, "context_hash"), rows)


def delete(connection: Connection, table: Table, column: str, keys: Iterable[tuple[str, str]]) -> None:
    """Delete the rows with these pairs of a context hash and a value of `column`."""
    rows = [{"context_hash": context_hash, column: value} for context_hash, value in keys]
    execute_kept(connection, _delete(table, "context_hash", column), rows)


def execute(connection: Connection, statement: Executable, rows: Rows) -> None:
    """Run a statement once for each row of parameters."""
    if rows:
        connection.execute(statement, rows)


def execute_kept(connection: Connection, statement: UpdateBase, rows: Rows) -> None:
    """Like `execute`, for a statement that is made once and kept.

    Values are converted a column at a time and handed to SQLite as they are: SQLAlchemy's own work on
    each statement and row costs as much as SQLite's.
    """
    if not rows or not connection.dialect.positional:
        execute(connection, statement, rows)
        return
    sql, parameters = _compiled(statement, connection.dialect, tuple(rows[0]))
    columns = []
    for name, constant, convert in parameters:
        column = [row[name] for row in rows] if name else [constant] * len(rows)
        columns.append(map(convert, column) if convert else column)
    connection.exec_driver_sql(sql, list(zip(*columns, strict=True)))


@lru_cache(maxsize=256)
def _compiled(statement: Any, dialect: Dialect, names: tuple[str, ...]) -> tuple[str, list[_Parameter]]:
    compiled = statement.compile(dialect=dialect, column_keys=list(names))
    binds = ((name, compiled.binds[name]) for name in compiled.positiontup)
    return compiled.string, [
        (name if name in names else None, bind.value, bind.type.dialect_impl(dialect).bind_processor(dialect))
        for name, bind in binds
    ]


@cache
def _insert_new(dialect: str, table: Table) -> Any:
    return _insert(dialect, table).on_conflict_do_nothing()


@cache
def _delete(table: Table, *columns: str) -> Delete:
    return table.delete().where(*(table.c[name] == bindparam(name) for name in columns))


@cache
def _upsert(dialect: str, table: Table) -> Any:
    insert = _insert(dialect, table)
    values = {column.name: insert.excluded[column.name] for column in table.c if not column.primary_key}
    return insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=values)


def _insert(dialect: str, table: Table) -> Any:
    """SQLite and PostgreSQL spell ON CONFLICT alike, but SQLAlchemy gives each its own class."""
    return import_module(f"sqlalchemy.dialects.{dialect}").insert(table)
