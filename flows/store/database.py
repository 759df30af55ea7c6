"""What every database does: transactions, its faults as one-line errors, and statements on many rows.

Such a statement takes a keyword for each column: a list with a value for each row, or one value for all.
It goes straight to the driver, because SQLAlchemy's work on it would cost more than running it.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache
from importlib import import_module
from itertools import islice, repeat
from typing import Any, TypeVar

import msgspec
from sqlalchemy import (
    Column,
    Connection,
    Delete,
    Engine,
    Executable,
    Row,
    Table,
    TypeDecorator,
    UpdateBase,
    bindparam,
)
from sqlalchemy.exc import DBAPIError

from openworld.schemas.errors import OpenworldError

_Value = TypeVar("_Value")
_Parameter = tuple[str, object, Callable[[Any], Any] | None]  # its name, its default, and what converts it

NAMED = 1_000  # values: well within what one statement may name


class Database(ABC):
    def __init__(self, name: str, engine: Engine) -> None:
        self.name = name  # for messages, so it holds no password
        self.before_writing: Callable[[Connection], None] | None = None  # it may refuse, by raising
        self._engine = engine

    @contextmanager
    def transaction(self, writes: Collection[str] = ()) -> Iterator[Connection]:
        """Commit all or nothing, in one attempt. Writers of the same subject take turns."""
        with self._explaining(), self._engine.begin() as connection:
            self._begin(connection, writes)
            if writes and self.before_writing:
                self.before_writing(connection)
            yield connection

    def run(self, work: Callable[[Connection], _Value], writes: Collection[str] = ()) -> _Value:
        """Do `work` in a transaction, waiting out an outage.

        It must be safe to repeat, because a commit's answer can be lost.
        """
        with self.transaction(writes) as connection:
            return work(connection)

    def rows(self, query: Executable) -> Sequence[Row[*tuple[Any, ...]]]:
        return self.run(lambda connection: connection.execute(query).all())

    def value(self, query: Executable) -> Any:
        return self.run(lambda connection: connection.scalar(query))

    def change(self, subject: str, *statements: Executable) -> int:
        """Run statements in one transaction, and count the rows that the last one changed."""
        counts = self.run(lambda c: [c.execute(each).rowcount for each in statements], [subject])
        return counts[-1]

    def may_have(self, query: str, *parameters: object) -> bool:
        """False if a query surely finds no row, where that is quicker to tell than by a transaction."""
        return True

    def hold(self) -> bool:
        """Mark the database as a running job's until `close`. False if it is another's.

        A SQLite file is on one machine, where the state folder's lock does this.
        """
        return True

    def is_held(self) -> bool:
        return False

    def compact(self) -> bool:
        return True

    def close(self) -> None:
        self._engine.dispose()

    @abstractmethod
    def _begin(self, connection: Connection, writes: Collection[str]) -> None: ...

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (DBAPIError, self._engine.dialect.loaded_dbapi.Error) as error:
            raise self._error(getattr(error, "orig", None) or error) from error
        except msgspec.DecodeError as error:
            raise self._error(f"a row is damaged ({error})") from error

    def _error(self, fault: object) -> OpenworldError:
        return OpenworldError(f"cannot use the store {self.name}: {' '.join(str(fault).split())}")


def parts(items: Iterable[_Value], size: int = NAMED) -> Iterator[list[_Value]]:
    """Cut items into lists, by default such as one statement can name."""
    rest = iter(items)
    return iter(lambda: list(islice(rest, size)), [])


def upsert(connection: Connection, table: Table, /, **columns: object) -> None:
    """Insert rows, over any that have the same primary key."""
    execute(connection, inserting(connection.dialect.name, table, overwrite=True), **columns)


def insert_new(connection: Connection, table: Table, /, **columns: object) -> None:
    """Insert the rows that repeat no unique key."""
    execute(connection, inserting(connection.dialect.name, table, overwrite=False), **columns)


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
def inserting(dialect: str, table: Table, *, overwrite: bool) -> Any:
    """SQLite and PostgreSQL spell ON CONFLICT alike, but SQLAlchemy gives each its own class."""
    insert = import_module(f"sqlalchemy.dialects.{dialect}").insert(table)
    if not overwrite:
        return insert.on_conflict_do_nothing()
    values = {column.name: insert.excluded[column.name] for column in table.c if not column.primary_key}
    return insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=values)


@cache
def _deleting(table: Table, *columns: str) -> Delete:
    return table.delete().where(*(table.c[name] == bindparam(name) for name in columns))
