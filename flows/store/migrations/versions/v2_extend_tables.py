"""Add each context's risk model, each outcome's direction, and what gaps are filtered and ranked by."""

from alembic import op
from sqlalchemy import BigInteger, Column, Double, LargeBinary, Text

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.add_column("outcomes", Column("direction", LargeBinary))
    op.add_column("gaps", Column("kind", Text, nullable=False, server_default="topic"))
    op.add_column("gaps", Column("ranking_rate", Double))
    op.add_column("gaps", Column("avoidable_failures", BigInteger))
    op.create_table(
        "risks",
        Column("context_hash", Text().with_variant(Text(collation="C"), "postgresql"), primary_key=True),
        Column("revision", BigInteger, nullable=False),
        Column("body", LargeBinary, nullable=False),
    )
