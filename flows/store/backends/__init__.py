"""What differs between SQLite and PostgreSQL, and the choice between them."""

import re
from pathlib import Path

from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError

from openworld.flows.store.backends.sqlite import Sqlite
from openworld.flows.store.database import Database
from openworld.flows.store.migrations import migrate
from openworld.schemas.config import StoreConfig
from openworld.schemas.errors import UsageError

FILE_NAME = "store.sqlite"
_POSTGRES = re.compile(r"postgres(ql)?(\+\w+)?://", re.IGNORECASE)


def open_database(config: StoreConfig, state: Path, *, create: bool) -> Database:
    """Return it with its tables up to date. This fails at once if it is unreachable."""
    if config.url and _POSTGRES.match(config.url):
        from openworld.flows.store.backends.postgres import Postgres

        return migrate(Postgres(config.url, config), create=create)
    file = state / FILE_NAME if config.url is None else _sqlite_file(config.url)
    return migrate(Sqlite(file, create=create), create=create)


def _sqlite_file(url: str) -> Path:
    try:
        parsed = make_url(url)
    except (ArgumentError, ValueError):
        # The URL is left out of the message, because it may hold a password.
        raise UsageError(
            "store.url is not a database URL, such as sqlite:///store.sqlite or postgresql://host/database"
        ) from None
    if parsed.get_backend_name() != "sqlite":
        raise UsageError(f"store.url names {parsed.get_backend_name()}: choose sqlite or postgresql")
    if not parsed.database or parsed.database == ":memory:":
        raise UsageError("store.url must name a file, such as sqlite:///store.sqlite")
    return Path(parsed.database)
