"""Statements that change many rows. Each keyword is a list with a value for each row, or one value for all.

On SQLite they go straight to the driver: SQLAlchemy's work on a statement would cost more than running it.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache
from importlib import import_module
from itertools import islice
from typing import Any, TypeVar

from sqlalchemy import Column, Connection, Delete, Table, TypeDecorator, UpdateBase, bindparam, select

_Item = TypeVar("_Item")
_Parameter = tuple[str, object, Callable[[Any], Any] | None]  # its name, its default, and what converts it

NAMED = 1_000  # values: well within what one statement may name


def parts(items: Iterable[_Item], size: int = NAMED) -> Iterator[list[_Item]]:
    """Cut items into lists, by default such as one statement can name."""
    rest = iter(items)
    return iter(lambda: list(islice(rest, size)), [])


def upsert(connection: Connection, table: Table, /, **columns: object) -> None:
    """Insert rows, over any that have the same primary key."""
    execute(connection, upserting(connection.dialect.name, table), **columns)


def insert_new(connection: Connection, table: Table, /, **columns: object) -> None:
    """Insert the rows that repeat no unique key."""
    execute(connection, _inserting_new(connection.dialect.name, table), **columns)


def delete(connection: Connection, table: Table, /, **columns: object) -> None:
    execute(connection, _deleting(table, *columns), **columns)


def execute(connection: Connection, statement: UpdateBase, /, **given: object) -> int:
    """Run a statement once for each row, and count the rows that it changed."""
    count = next((len(each) for each in given.values() if isinstance(each, list)), 1)
    if not count:
        return 0
    columns = {name: each if isinstance(each, list) else [each] * count for name, each in given.items()}
    if connection.dialect.name != "sqlite":
        rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        return connection.execute(statement, rows).rowcount
    sql, parameters = _compiled(statement, connection.dialect, *columns)
    values = []
    for name, default, convert in parameters:
        column = columns.get(name) or [default] * count
        values.append(map(convert, column) if convert else column)
    changed: int = driver(connection).executemany(sql, zip(*values, strict=True)).rowcount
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
def _compiled(statement: Any, dialect: Any, *names: str) -> tuple[str, list[_Parameter]]:
    """Only our own types convert their values: the driver takes the others as they are."""
    compiled = statement.compile(dialect=dialect, column_keys=list(names))
    parameters: list[_Parameter] = []
    for name in compiled.positiontup:
        bind = compiled.binds[name]
        convert = bind.type.bind_processor(dialect) if isinstance(bind.type, TypeDecorator) else None
        parameters.append((name, bind.value, convert))
    return compiled.string, parameters


@cache
def upserting(dialect: str, table: Table) -> Any:
    insert = _insert(dialect, table)
    values = {column.name: insert.excluded[column.name] for column in table.c if not column.primary_key}
    return insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=values)


@cache
def _inserting_new(dialect: str, table: Table) -> Any:
    return _insert(dialect, table).on_conflict_do_nothing()


@cache
def _deleting(table: Table, *columns: str) -> Delete:
    return table.delete().where(*(table.c[name] == bindparam(name) for name in columns))


def _insert(dialect: str, table: Table) -> Any:
    """SQLite and PostgreSQL spell ON CONFLICT alike, but SQLAlchemy gives each its own class."""
    return import_module(f"sqlalchemy.dialects.{dialect}").insert(table)
