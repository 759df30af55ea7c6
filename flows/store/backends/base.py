"""What differs from one kind of database to another."""

from collections.abc import Collection
from typing import Protocol

from sqlalchemy import Connection, Engine


class Backend(Protocol):
    name: str  # for messages, so it holds no password
    engine: Engine

    def exists(self) -> bool:
        """False if connecting would create the database."""

    def begin_reading(self, connection: Connection) -> None:
        """Make every query of the transaction see the same rows."""

    def begin_writing(self, connection: Connection, subjects: Collection[str]) -> None:
        """Wait for every other writer of these subjects, and keep them out until the transaction ends."""

    def hold(self) -> bool:
        """Mark the database as a running job's until `close`. False if it is another's."""

    def is_held(self, connection: Connection) -> bool: ...

    def close(self) -> None: ...

    def is_transient(self, fault: BaseException) -> bool:
        """Tell whether the same transaction may succeed later."""

    def explain(self, fault: BaseException) -> str: ...
