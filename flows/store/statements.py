"""The statements of every write, spelt for the connection's dialect.

On SQLite they go straight to the driver: SQLAlchemy's work on a statement would cost more than running it.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache
from importlib import import_module
from itertools import islice
from operator import itemgetter
from typing import Any, TypeVar

from sqlalchemy import (
    Column,
    Connection,
    Delete,
    Dialect,
    Table,
    TypeDecorator,
    UpdateBase,
    bindparam,
    select,
)

Rows = Sequence[Mapping[str, object]]
_Item = TypeVar("_Item")
_Parameter = tuple[str | None, object, Callable[[Any], Any] | None]  # a key of the rows, or a constant

NAMED = 1_000  # values: well within what one statement may name


def parts(items: Iterable[_Item]) -> Iterator[list[_Item]]:
    """Cut items into lists that one statement can name."""
    rest = iter(items)
    return iter(lambda: list(islice(rest, NAMED)), [])


def upsert(connection: Connection, table: Table, rows: Rows) -> None:
    """Insert rows, over any that have the same primary key."""
    if rows:
        execute(connection, _upsert(connection.dialect.name, table), rows)


def insert_new(connection: Connection, table: Table, rows: Rows) -> None:
    """Insert the rows that repeat no unique key."""
    if rows:
        execute(connection, _insert_new(connection.dialect.name, table), rows)


def delete(connection: Connection, table: Table, rows: Rows) -> None:
    """Delete the rows that have the values of one of these."""
    if rows:
        execute(connection, _delete(table, *rows[0]), rows)


def execute(connection: Connection, statement: UpdateBase, rows: Rows) -> int:
    """Run a statement once for each row of parameters, and count the rows that it changed."""
    if not rows:
        return 0
    if connection.dialect.name != "sqlite":
        return connection.execute(statement, rows).rowcount
    sql, parameters = _compiled(statement, connection.dialect, tuple(rows[0]))
    columns = []
    for name, constant, convert in parameters:
        column = map(itemgetter(name), rows) if name else [constant] * len(rows)
        columns.append(map(convert, column) if convert else column)
    changed: int = driver(connection).executemany(sql, zip(*columns, strict=True)).rowcount
    return changed


def look_up(connection: Connection, key: Column[Any], keys: Iterable[str], *names: str) -> Iterator[Any]:
    """Yield `key` and the named columns of the rows that have these keys. Each must hold ids or numbers."""
    for part in parts(keys):
        if connection.dialect.name == "sqlite":
            wanted, marks = ", ".join([key.name, *names]), ", ".join("?" * len(part))
            sql = f"SELECT {wanted} FROM {key.table.name} WHERE {key.name} IN ({marks})"
            yield from driver(connection).execute(sql, part).fetchall()
        else:
            yield from connection.execute(select(key, *key.table.c[names]).where(key.in_(part)))


def driver(connection: Connection) -> Any:
    return connection.connection.driver_connection


@lru_cache(maxsize=256)
def _compiled(statement: Any, dialect: Dialect, names: tuple[str, ...]) -> tuple[str, list[_Parameter]]:
    """Only our own types convert their values: the driver takes the others as they are."""
    compiled = statement.compile(dialect=dialect, column_keys=list(names))
    binds = ((name, compiled.binds[name]) for name in compiled.positiontup)
    return compiled.string, [
        (
            name if name in names else None,
            bind.value,
            bind.type.bind_processor(dialect) if isinstance(bind.type, TypeDecorator) else None,
        )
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
