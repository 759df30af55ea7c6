"""Add each context's risk model, and the direction of each outcome's vector."""

from alembic import op
from sqlalchemy import BigInteger, Column, LargeBinary, Text

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.add_column("outcomes", Column("direction", LargeBinary))
    op.create_table(
        "risks",
        Column("context_hash", Text().with_variant(Text(collation="C"), "postgresql"), primary_key=True),
        Column("revision", BigInteger, nullable=False),
        Column("body", LargeBinary, nullable=False),
    )
