"""Add each context's risk model, each outcome's direction and signals, and what gaps are ranked by."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, LargeBinary, Text

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.create_table(
        "waiting",
        Column("traces", BigInteger, primary_key=True, autoincrement=False),
        Column("scores", BigInteger, nullable=False),
    )
    op.create_table(
        "stopped_webhooks",
        Column("endpoint", Text, primary_key=True),
        Column("url_digest", Text, nullable=False),
        Column("reason", Text, nullable=False),
    )
    op.add_column("commands", Column("backdated_to", Double))
    op.add_column("outcomes", Column("direction", LargeBinary))
    op.add_column("gaps", Column("kind", Text, nullable=False, server_default="topic"))
    op.add_column("gaps", Column("ranking_rate", Double))
    op.add_column("gaps", Column("avoidable_failures", BigInteger))
    for table in ("outcomes", "verdicts"):
        op.add_column(table, Column("inferred", Boolean))
        op.add_column(table, Column("signals", Text))
    op.create_table(
        "risks",
        Column("context_hash", Text().with_variant(Text(collation="C"), "postgresql"), primary_key=True),
        Column("revision", BigInteger, nullable=False),
        Column("body", LargeBinary, nullable=False),
    )
