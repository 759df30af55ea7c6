"""Add each context's risk model, each outcome's direction and signals, and what gaps are ranked by."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, LargeBinary, Text

from openworld.flows.store.columns import OrderedText, Words

revision = "2"
down_revision = "1"

_ROW_ID = BigInteger().with_variant(Integer, "sqlite")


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
    op.add_column("patterns", Column("evidence", Text))
    op.add_column("events", Column("outcome_number", BigInteger))
    op.add_column("rejects", Column("rejected_at", Double))
    op.add_column("rejects", Column("inbox_number", BigInteger))
    op.create_index("rejects_by_request", "rejects", ["inbox_number"])
    for table in ("members", "failures"):
        op.add_column(table, Column("time", Double, nullable=False, server_default="0"))
        op.execute(
            f"UPDATE {table} SET time = coalesce((SELECT o.time FROM outcomes o "
            f"WHERE o.context_hash = {table}.context_hash AND o.number = {table}.outcome_number), 0)"
        )
        op.create_index(f"{table}_by_time", table, ["group_id", "time", "outcome_number"])
    op.create_table(
        "risks",
        Column("context_hash", Text().with_variant(Text(collation="C"), "postgresql"), primary_key=True),
        Column("revision", BigInteger, nullable=False),
        Column("body", LargeBinary, nullable=False),
    )
    _add_word_search()


def _add_word_search() -> None:
    op.create_table(
        "group_numbers",
        Column("number", _ROW_ID, primary_key=True),
        Column("context_hash", Text, nullable=False),
        Column("group_id", Text, nullable=False),
    )
    op.create_index("group_numbers_by_id", "group_numbers", ["group_id"])
    add_word_table("member_words")
    add_word_table("failure_words")


def add_word_table(name: str) -> None:
    op.create_table(
        name,
        Column("key", _ROW_ID, primary_key=True, autoincrement=False),
        Column("context_hash", OrderedText, nullable=False),
        Column("outcome_number", BigInteger, nullable=False),
        Column("words", Words(), nullable=False),
    )
    op.create_index(f"{name}_by_outcome", name, ["context_hash", "outcome_number"])
    if op.get_bind().dialect.name != "sqlite":
        op.create_index(f"{name}_fts", name, ["words"], postgresql_using="gin")
        return
    op.execute(f"""
        CREATE VIRTUAL TABLE {name}_fts USING fts5(
            words, content={name}, content_rowid=key, tokenize=ascii, detail=none, columnsize=0)
    """)
    op.execute(f"""
        CREATE TRIGGER {name}_deleted AFTER DELETE ON {name} BEGIN
            INSERT INTO {name}_fts ({name}_fts, rowid, words) VALUES ('delete', old.key, old.words);
        END
    """)
