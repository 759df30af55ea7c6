"""Creates the store's tables, or brings an earlier release's up to date.

Versions have only added tables, columns and indexes. So an upgrade adds whatever `tables` has and the
database lacks, and then fills in what the earlier version did not record.
"""

import time

import msgspec
from sqlalchemy import Column, Connection, MetaData, String, Table, Text, func, inspect, select, type_coerce

from openworld.flows.store import outcome_words, request_words, tables
from openworld.operators.join.forgotten import cut_note

VERSION = 3
_PERHAPS_CUT_BYTES = (
    32_768  # version 1 cut a reject at twice this and then redacted it, with no note of the cut
)

_version = Table("alembic_version", MetaData(), Column("version_num", String(32), primary_key=True))


def stored_version(connection: Connection) -> str | None:
    return connection.scalar(select(_version)) if inspect(connection).has_table(_version.name) else None


def upgrade(connection: Connection) -> None:
    """The caller's transaction keeps out other upgrades. One may have come first."""
    version = int(stored_version(connection) or 0)
    if version == VERSION:
        return
    present = inspect(connection).get_table_names() if version else []
    new = [table for table in tables.metadata.sorted_tables if table.name not in present]
    tables.metadata.create_all(connection, new, checkfirst=False)
    for table in filter(new.__contains__, tables.WORDS):
        request_words.create_index(connection, table)
    if version:
        _extend(connection, [table for table in tables.metadata.sorted_tables if table not in new])
        if version < 2:
            _fill_version_2(connection)
        _fill_version_3(connection)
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


def _fill_version_2(connection: Connection) -> None:
    for joined in tables.MEMBERSHIPS.values():
        its_time = select(tables.outcomes.c.time).where(tables.of_outcome(joined)).scalar_subquery()
        connection.execute(joined.update().values(time=func.coalesce(its_time, 0)))
    request_words.index_all(connection)


def _fill_version_3(connection: Connection) -> None:
    rejects, events, inbox, now = tables.rejects, tables.events, tables.inbox, time.time()
    connection.execute(tables.outcomes.update().values(arrival=now))  # so retention counts from the upgrade
    outcome_words.index_all(connection)

    undated, is_long = (
        rejects.c.rejected_at.is_(None),
        func.length(rejects.c.record) > _PERHAPS_CUT_BYTES // 4,
    )
    for number, record in connection.execute(
        select(*rejects.c["number", "record"]).where(undated, is_long)
    ).all():
        if len(record.encode(errors="replace")) > _PERHAPS_CUT_BYTES:
            noted = record + cut_note(record)
            connection.execute(rejects.update().where(rejects.c.number == number).values(record=noted))
    connection.execute(rejects.update().where(undated).values(rejected_at=now))

    body, no_kind = type_coerce(events.c.body, Text), ',"kind":null'
    connection.execute(
        events.update().where(body.contains(no_kind)).values(body=func.replace(body, no_kind, ""))
    )

    for number in connection.scalars(
        select(inbox.c.number).where(inbox.c.body.contains("failed_steps"))
    ).all():
        this = inbox.c.number == number
        batch = msgspec.json.decode(connection.scalars(select(inbox.c.body).where(this)).one())
        for span in (item["span"] for item in batch["items"] if "failed_steps" in item.get("span", ())):
            span["results"] = span.pop("failed_steps")
        connection.execute(inbox.update().where(this).values(body=msgspec.json.encode(batch).decode()))
