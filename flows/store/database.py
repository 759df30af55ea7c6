"""What every database does: transactions, and its faults as one-line errors."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import msgspec
from sqlalchemy import Connection, Engine, Executable, Row
from sqlalchemy.exc import DBAPIError

from openworld.schemas.errors import OpenworldError

_Result = TypeVar("_Result")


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

    def run(self, work: Callable[[Connection], _Result], writes: Collection[str] = ()) -> _Result:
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
