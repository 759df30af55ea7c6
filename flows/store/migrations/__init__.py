"""The store's schema version, and the Alembic migrations that lead to it."""

from pathlib import Path
from threading import Lock

from sqlalchemy import Connection, inspect, text

VERSION = 3  # the number of the last file in `versions`

_one_at_a_time = Lock()  # Alembic keeps the connection in a global, so threads would use each other's


def stored_version(connection: Connection) -> str | None:
    """Read the version without Alembic, whose import would slow every command."""
    if not inspect(connection).has_table("alembic_version"):
        return None
    version: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    return version


def upgrade(connection: Connection) -> None:
    """Run the migrations that are due, inside the caller's transaction."""
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    with _one_at_a_time:
        command.upgrade(config, "head")
