"""Creates the store's tables, or brings an earlier release's up to date.

An upgrade adds whatever tables, columns and indexes `tables` has and the database lacks. Then it fills in
what the earlier version did not record, and drops the tables that are no longer used. Its text is redacted
again afterwards, by `rewrite_text`, once the settings are known.
"""

import time
from collections.abc import Callable
from typing import Any, TypeAlias

import msgspec
import sqlalchemy as sql
from msgspec.structs import replace
from sqlalchemy import Column, Connection, LargeBinary, MetaData, Table, Text, func, inspect, select

from openworld.flows.store import tables
from openworld.flows.store.columns import AnyText, Json
from openworld.flows.store.database import Database
from openworld.flows.store.read.gaps import was_tried
from openworld.flows.store.read.pages import FETCH_ROWS
from openworld.flows.store.write import indexing
from openworld.operators.join.forgotten import cut_note
from openworld.schemas.errors import OpenworldError
from openworld.schemas.solution import Solution

VERSION = 3
_DROPPED = "solutions group_numbers member_words failure_words member_words_fts failure_words_fts"
_PERHAPS_CUT_BYTES = 32_768  # version 1 cut a reject at twice this and then redacted it, with no note

_version = Table("alembic_version", MetaData(), Column("version_num", sql.String(32), primary_key=True))
# Takes a string or plain data, and the name of its column.
Rewrite: TypeAlias = Callable[[Any, str], Any]

_PACKED = (tables.knowledge, tables.imports)  # the bodies in MessagePack that hold text


class NoStoreError(OpenworldError):
    """No run has made the store yet."""

    def __init__(self, name: str) -> None:
        super().__init__(f"there is no store at {name}")


def migrate(database: Database, *, create: bool) -> Database:
    """Return the database at this version, or close it."""
    try:
        with database.transaction() as connection:
            version = stored_version(connection)
            if version == str(VERSION) and inspect(connection).has_table("solutions"):
                raise OpenworldError(
                    f"the store {database.name} was made by an unreleased build of openworld: "
                    "open it with that build, or use another --state"
                )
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
    indexing.create_index(connection)
    if version:
        _extend(connection, [table for table in tables.metadata.sorted_tables if table not in new])
        _fill_outcomes(connection, version)
        _fill_rejects(connection)
        _rename_fields(connection)
        _move_solutions(connection)
        for name in _DROPPED.split():
            connection.exec_driver_sql(f"DROP TABLE IF EXISTS {name}")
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


def _move_solutions(connection: Connection) -> None:
    """Earlier versions kept a gap's solutions in a table of their own."""
    query = "SELECT body FROM solutions WHERE context_hash = :context AND gap_id = :id ORDER BY place"
    solutions = sql.text(query).columns(body=Json(Solution))
    for gap in connection.scalars(tables.bodies(tables.gaps)).all():
        its = connection.scalars(solutions, {"context": gap.context_hash, "id": gap.id})
        whole = replace(gap, solutions=tuple(its))
        row = tables.gaps.update().filter_by(context_hash=gap.context_hash, id=gap.id)
        connection.execute(row.values(body=whole, was_tried=was_tried(whole)))


def _rename_fields(connection: Connection) -> None:
    """Earlier versions wrote an event's missing kind as null, and a span's results as `failed_steps`."""
    events, inbox = tables.events, tables.inbox
    body, no_kind = sql.type_coerce(events.c.body, Text), ',"kind":null'
    without_kind = func.replace(body, no_kind, "")
    connection.execute(events.update().where(body.contains(no_kind)).values(body=without_kind))
    query = select(inbox.c.number, inbox.c.body).where(inbox.c.body.contains("failed_steps"))
    for number, posted in connection.execute(query).all():
        batch = msgspec.json.decode(posted)
        for span in (item["span"] for item in batch["items"] if "failed_steps" in item.get("span", ())):
            span["results"] = span.pop("failed_steps")
        renamed = msgspec.json.encode(batch).decode()
        connection.execute(inbox.update().filter_by(number=number).values(body=renamed))


def rewrite_text(connection: Connection, rewrite: Rewrite) -> bool:
    """Pass all the users' text through `rewrite`, and return whether anything changed."""
    changed = [
        table
        for table in tables.metadata.sorted_tables
        if connection.exec_driver_sql(f"SELECT 1 FROM {table.name} LIMIT 1").first()
        for column in table.columns
        if _rewrite_column(connection, table, column, rewrite)
    ]
    if tables.outcomes in changed:
        indexing.index_all(connection)
    return bool(changed)


def _rewrite_column(connection: Connection, table: Table, column: Column[Any], rewrite: Rewrite) -> bool:
    codec: Any = None
    stored_as = column.type
    if isinstance(column.type, Json) or column is tables.inbox.c.body:
        codec, stored_as = msgspec.json, Text()
    elif table in _PACKED and column.name == "body":
        codec, stored_as = msgspec.msgpack, LargeBinary()
    elif column.primary_key or not isinstance(column.type, AnyText):
        return False
    query = select(sql.type_coerce(column, stored_as), *table.primary_key).where(column.is_not(None))
    changes = []
    for stored, *key in connection.execute(query.execution_options(yield_per=FETCH_ROWS)):
        old = codec.decode(stored) if codec else stored
        if (new := rewrite(old, column.name)) != old:
            new = codec.encode(new) if codec else new
            changes.append((key, new.decode() if codec is msgspec.json else new))
    for key, new in changes:
        row = [each == value for each, value in zip(table.primary_key, key, strict=True)]
        connection.execute(table.update().where(*row).values({column: sql.type_coerce(new, stored_as)}))
    return bool(changes)
