"""Statements that change many rows. Each keyword is a list with a value for each row, or one value for all.

They go straight to the driver, because SQLAlchemy's work on a statement would cost more than running it.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache
from importlib import import_module
from itertools import islice, repeat
from typing import Any, TypeVar

from sqlalchemy import Column, Connection, Delete, Table, TypeDecorator, UpdateBase, bindparam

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


def execute(connection: Connection, statement: UpdateBase, /, **columns: object) -> int:
    """Run a statement once for each row, and count the rows that it changed."""
    lengths = [len(each) for each in columns.values() if isinstance(each, list)] or [1]
    if not lengths[0]:
        return 0
    sql, parameters = _compiled(statement, connection.dialect, *columns)
    values = []
    for name, default, convert in parameters:
        given = columns.get(name, default)
        column = given if isinstance(given, list) else repeat(given, lengths[0])
        values.append(map(convert, column) if convert else column)
    running = cursor(connection)
    running.executemany(sql, zip(*values, strict=True))
    return int(running.rowcount)


def look_up(connection: Connection, column: Column[Any], contexts: list[str]) -> dict[str, Any]:
    """Return the ids or numbers in a column, by context. There may be up to `NAMED` contexts."""
    marks = ", ".join(["?" if connection.dialect.name == "sqlite" else "%s"] * len(contexts))
    sql = f"SELECT context_hash, {column.name} FROM {column.table.name} WHERE context_hash IN ({marks})"
    return dict(cursor(connection).execute(sql, contexts).fetchall()) if contexts else {}


def cursor(connection: Connection) -> Any:
    return connection.connection.cursor()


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
