"""Keep with each command the names that the person saw."""

from alembic import op
from sqlalchemy import Column, Text


def upgrade() -> None:
    op.add_column("commands", Column("seen", Text))
