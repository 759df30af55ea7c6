"""Add each context's risk model."""

from alembic import op
from sqlalchemy import BigInteger, Column, LargeBinary, Text

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.create_table(
        "risks",
        Column("context_hash", Text().with_variant(Text(collation="C"), "postgresql"), primary_key=True),
        Column("revision", BigInteger, nullable=False),
        Column("body", LargeBinary, nullable=False),
    )
