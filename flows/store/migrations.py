"""Creates the store's tables, or brings an earlier release's up to date.

Versions have only added tables, columns and indexes. So an upgrade adds whatever `tables` has and the
database lacks, and then fills in what the earlier version did not record.
"""

import time

import msgspec
from sqlalchemy import Column, Connection, MetaData, String, Table, Text, func, inspect, select, type_coerce

from openworld.flows.store import tables
from openworld.flows.store.database import Database
from openworld.flows.store.write import indexing
from openworld.operators.join.forgotten import cut_note
from openworld.schemas.errors import OpenworldError

VERSION = 3
_PERHAPS_CUT_BYTES = 32_768  # version 1 cut a reject at twice this and then redacted it, with no note

_version = Table("alembic_version", MetaData(), Column("version_num", String(32), primary_key=True))


class NoStoreError(OpenworldError):
    """No run has made the store yet."""

    def __init__(self, name: str) -> None:
        super().__init__(f"there is no store at {name}")


def migrate(database: Database, *, create: bool) -> Database:
    """Return the database at this version, or close it."""
    try:
        with database.transaction() as connection:
            version = stored_version(connection)
        if version is None and not create:
            raise NoStoreError(database.name)
        if version not in (None, *map(str, range(1, VERSION + 1))):
            raise OpenworldError(
                f"the store {database.name} has schema version {version}, and this openworld reads up to "
                f"version {VERSION}: upgrade openworld"
            )
        if version != str(VERSION):
            with database.transaction(["schema"]) as connection:
                _upgrade(connection)
    except BaseException:
        database.close()
        raise
    return database


def stored_version(connection: Connection) -> str | None:
    return connection.scalar(select(_version)) if inspect(connection).has_table(_version.name) else None


def _upgrade(connection: Connection) -> None:
    """The caller's transaction keeps out other upgrades. One may have come first."""
    version = int(stored_version(connection) or 0)
    if version == VERSION:
        return
    present = inspect(connection).get_table_names() if version else []
    new = [table for table in tables.metadata.sorted_tables if table.name not in present]
    tables.metadata.create_all(connection, new, checkfirst=False)
    for table in filter(new.__contains__, tables.WORDS):
        indexing.create_index(connection, table)
    if version:
        _extend(connection, [table for table in tables.metadata.sorted_tables if table not in new])
        _fill_outcomes(connection, version)
        _fill_rejects(connection)
        _rename_fields(connection)
    _version.create(connection, checkfirst=True)
    connection.execute(_version.delete())
    connection.execute(_version.insert().values(version_num=str(VERSION)))


def _extend(connection: Connection, old: list[Table]) -> None:
    from alembic.migration import MigrationContext  # slow to import
    from alembic.operations import Operations

    stored, change = inspect(connection), Operations(MigrationContext.configure(connection))
    for table in old:
        columns = {each["name"] for each in stored.get_columns(table.name)}
        for column in table.to_metadata(MetaData()).columns:
            if column.name not in columns:
                change.add_column(table.name, column)
        indexes = {each["name"]: each["column_names"] for each in stored.get_indexes(table.name)}
        for index in table.indexes:
            if indexes.get(index.name) != index.columns.keys():
                index.drop(connection, checkfirst=True)
                index.create(connection)


def _fill_outcomes(connection: Connection, version: int) -> None:
    if version == 1:
        for joined in tables.MEMBERSHIPS.values():
            its_time = select(tables.outcomes.c.time).where(tables.of_outcome(joined)).scalar_subquery()
            connection.execute(joined.update().values(time=func.coalesce(its_time, 0)))
    connection.execute(tables.outcomes.update().values(arrival=time.time()))  # retention counts from now
    indexing.index_all(connection)


def _fill_rejects(connection: Connection) -> None:
    rejects, undated = tables.rejects, tables.rejects.c.rejected_at.is_(None)
    is_long = func.length(rejects.c.record) > _PERHAPS_CUT_BYTES // 4
    query = select(rejects.c.number, rejects.c.record).where(undated, is_long)
    for number, record in connection.execute(query).all():
        if len(record.encode(errors="replace")) > _PERHAPS_CUT_BYTES:
            noted = record + cut_note(record)
            connection.execute(rejects.update().filter_by(number=number).values(record=noted))
    connection.execute(rejects.update().where(undated).values(rejected_at=time.time()))


def _rename_fields(connection: Connection) -> None:
    """Earlier versions wrote an event's missing kind as null, and a span's results as `failed_steps`."""
    events, inbox = tables.events, tables.inbox
    body, no_kind = type_coerce(events.c.body, Text), ',"kind":null'
    without_kind = func.replace(body, no_kind, "")
    connection.execute(events.update().where(body.contains(no_kind)).values(body=without_kind))
    query = select(inbox.c.number, inbox.c.body).where(inbox.c.body.contains("failed_steps"))
    for number, text in connection.execute(query).all():
        batch = msgspec.json.decode(text)
        for span in (item["span"] for item in batch["items"] if "failed_steps" in item.get("span", ())):
            span["results"] = span.pop("failed_steps")
        renamed = msgspec.json.encode(batch).decode()
        connection.execute(inbox.update().filter_by(number=number).values(body=renamed))
