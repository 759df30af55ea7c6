"""Create the tables."""

from typing import Any

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, LargeBinary, Text

revision = "1"
down_revision = None

_ORDERED_TEXT = Text().with_variant(Text(collation="C"), "postgresql")


def _key(name: str, kind: Any = _ORDERED_TEXT) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _required(name: str, kind: Any = Text) -> Column[Any]:
    return Column(name, kind, nullable=False)


def _serial() -> Column[Any]:
    return Column("number", BigInteger().with_variant(Integer, "sqlite"), primary_key=True)


def upgrade() -> None:
    op.create_table("owner", _key("state_id"), _required("place", _ORDERED_TEXT))
    _create_present()
    _create_vector_tables()
    _create_knowledge()
    _create_history()
    _create_queues()
    _create_outbox()


def _create_present() -> None:
    op.create_table("contexts", _key("context_hash"), _required("revision", BigInteger), _required("body"))
    for name, count in (("fingerprints", "use_count"), ("clusters", "member_count")):
        op.create_table(
            name, _key("context_hash"), _key("id"), _required(count, BigInteger), _required("body")
        )
    op.create_table(
        "gaps",
        _key("context_hash"),
        _key("id"),
        _required("status"),
        _required("category"),
        _required("severity_rank", Integer),
        _required("failure_count", BigInteger),
        _required("body"),
    )
    op.create_table(
        "patterns",
        _key("context_hash"),
        _key("id"),
        _required("vector"),
        _required("near", Double),
        _required("body"),
    )
    op.create_table(
        "solutions",
        _key("context_hash"),
        _key("gap_id"),
        _key("place", Integer),
        Column("applied_at", Double),
        _required("body"),
    )


def _create_vector_tables() -> None:
    op.create_table(
        "points",
        _key("context_hash"),
        _key("id"),
        _required("revision", BigInteger),
        _required("known", Boolean),
        _required("outcome_number", BigInteger),
        _required("vector", LargeBinary),
    )
    op.create_index("points_by_revision", "points", ["context_hash", "revision"])
    op.create_table(
        "regions",
        _key("context_hash"),
        _key("id"),
        _required("revision", BigInteger),
        _required("body", LargeBinary),
    )
    op.create_table(
        "lenses",
        _key("context_hash"),
        _required("revision", BigInteger),
        _required("generation"),
        _required("body", LargeBinary),
    )
    op.create_table("embedding", _key("body"))


def _create_knowledge() -> None:
    op.create_table("knowledge", _key("context_hash"), _key("id"), _required("body", LargeBinary))
    op.create_table("imports", _key("number", BigInteger), _required("body", LargeBinary))


def _create_history() -> None:
    op.create_table(
        "outcomes",
        _key("context_hash"),
        _key("number", BigInteger),
        _required("revision", BigInteger),
        _required("id"),
        _required("time", Double),
        _required("text"),
        Column("failed", Boolean),
        Column("error", Text),
        Column("tools", Text),
        _required("result"),
        _required("novelty", Double),
        Column("session_id", Text),
        Column("user_id", Text),
        Column("release", Text),
        Column("url", Text),
        _required("source"),
        _required("position", BigInteger),
        _required("details"),
    )
    op.create_table(
        "buckets",
        _key("context_hash"),
        _key("gap_id"),
        _key("start", Double),
        _required("failures", BigInteger),
        _required("outcomes", BigInteger),
    )
    op.create_table(
        "releases",
        _key("context_hash"),
        _key("release"),
        _required("first_seen", Double),
        _required("revision", BigInteger),
    )
    op.create_table(
        "verdicts",
        _key("context_hash"),
        _key("outcome_number", BigInteger),
        _key("revision", BigInteger),
        Column("failed", Boolean),
    )
    for name in ("members", "failures"):
        op.create_table(
            name,
            _key("context_hash"),
            _key("outcome_number", BigInteger),
            _key("revision", BigInteger),
            Column("group_id", Text),
        )
        op.create_index(f"{name}_by_group", name, ["group_id", "outcome_number"])
    op.create_table(
        "merges",
        _key("context_hash"),
        _key("kind"),
        _key("old_id"),
        _required("new_id"),
        _required("revision", BigInteger),
    )
    op.create_table(
        "events",
        _key("context_hash"),
        _key("sequence", BigInteger),
        _required("revision", BigInteger),
        _required("stream"),
        _required("time", Double),
        Column("gap_id", Text),
        _required("body"),
    )
    op.create_index("events_by_gap", "events", ["gap_id"])
    op.create_index("events_by_stream", "events", ["stream", "time"])


def _create_queues() -> None:
    op.create_table("command_floor", _key("number", BigInteger))
    op.create_table(
        "inbox",
        _key("number", BigInteger),
        _required("bytes", BigInteger),
        _required("received_at", Double),
        Column("body", Text),
    )
    op.create_table(
        "commands",
        _key("number", BigInteger),
        _required("token"),
        _required("context_hash", _ORDERED_TEXT),
        _required("body"),
        Column("revision", BigInteger),
        Column("error", Text),
    )
    op.create_table(
        "rejects",
        _serial(),
        _required("id", _ORDERED_TEXT),
        _required("source", _ORDERED_TEXT),
        _required("position", BigInteger),
        _required("cause"),
        _required("record"),
    )
    op.create_index("rejects_by_id", "rejects", ["id"], unique=True)


def _create_outbox() -> None:
    op.create_table(
        "alert_levels",
        _key("context_hash"),
        _key("gap_id"),
        _key("revision", BigInteger),
        Column("confirmation_id", Text),
        _required("severity_rank", Integer),
    )
    op.create_table(
        "outbox",
        _serial(),
        _required("endpoint"),
        _required("id"),
        _required("context_hash"),
        _required("revision", BigInteger),
        _required("body"),
        Column("released_at", Double),
        Column("message_id", Text),
        Column("not_before", Double),
        Column("settled_at", Double),
        Column("fate", Text),
        sqlite_autoincrement=True,
    )
    op.create_index("outbox_by_id", "outbox", ["endpoint", "id"], unique=True)
