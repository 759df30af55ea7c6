"""Add the table of the runs that a review has asked about."""

from alembic import op
from sqlalchemy import BigInteger, Column, Double

from openworld.flows.store.columns import OrderedText


def upgrade() -> None:
    op.create_table(
        "questions",
        Column("context_hash", OrderedText, primary_key=True),
        Column("outcome_number", BigInteger, primary_key=True, autoincrement=False),
        Column("place", BigInteger, nullable=False),
        Column("asked_at", Double, nullable=False),
        Column("pool", BigInteger, nullable=False),
        Column("preference", Double, nullable=False),
        Column("excess", Double, nullable=False),
    )
