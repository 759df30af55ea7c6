"""A gap's rows now name all of its outcomes. The old ones are those that it cites as evidence."""

from alembic import op
from sqlalchemy import Boolean, Column, select, true

from openworld.flows.store import tables
from openworld.flows.store.request_words import index_all


def upgrade() -> None:
    for table in ("members", "failures"):
        op.add_column(table, Column("cited", Boolean, nullable=False, server_default=true()))
        op.drop_index(f"{table}_by_time", table)
        op.create_index(f"{table}_by_time", table, ["group_id", "cited", "time", "outcome_number"])
    if not op.get_bind().scalar(
        select(tables.group_numbers.c.number).limit(1)
    ):  # version 1 had no index of words
        index_all(op.get_bind())
