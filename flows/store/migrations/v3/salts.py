"""Add the table of salts. Whoever finds it empty redacts the stored text again, and fills it."""

from alembic import op
from sqlalchemy import Column, Integer, Text


def upgrade() -> None:
    op.create_table(
        "salts",
        Column("number", Integer, primary_key=True, autoincrement=False),
        Column("body", Text, nullable=False),
    )
