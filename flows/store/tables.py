"""The store's tables. A change here needs a new version in `migrations`.

What queries filter or sort by has a column, and `body` holds the typed value. Times are epoch
seconds. A row of history carries the `revision` that wrote it, so that a resume can rewind it.
"""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Double,
    FromClause,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Select,
    Table,
    Text,
    exists,
    select,
    true,
)

from openworld.flows.store.columns import AnyText, Json, OrderedText, Packed, PostgresType
from openworld.schemas.commands import Command
from openworld.schemas.events import Alert, Event
from openworld.schemas.gap import Gap
from openworld.schemas.knowledge import Entry, Salts
from openworld.schemas.novelty import Cluster, Fingerprint
from openworld.schemas.pattern import Pattern
from openworld.schemas.signals import RunSignal
from openworld.schemas.update import Context, Group, Region, RiskWeights, VectorSpace

metadata = MetaData()


def _key(name: str, kind: Any = OrderedText) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _required(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, nullable=False)


def _by_context(name: str, *rest: Column[Any] | Index) -> Table:
    return Table(name, metadata, _key("context_hash"), *rest)


def _memberships(name: str) -> Table:
    """An outcome's row with the highest revision holds. A null `group_id` means that it left."""
    return _by_context(
        name,
        _key("outcome_number", BigInteger),
        _key("revision", BigInteger),
        Column("group_id", Text),
        Column("time", Double, nullable=False, server_default="0"),  # the outcome's
        Column("cited", Boolean, nullable=False, server_default=true()),  # see `Membership`
        Index(f"{name}_by_group", "group_id", "outcome_number"),
        Index(f"{name}_by_time", "group_id", "cited", "time", "outcome_number"),
    )


def _serial() -> Column[Any]:
    """SQLite numbers rows by itself only in a column that is spelt INTEGER."""
    return Column("number", BigInteger().with_variant(Integer, "sqlite"), primary_key=True)


owner = Table(  # one row: the state whose projection this is
    "owner",
    metadata,
    _key("state_id"),
    _required("place", AnyText),
)

contexts = _by_context(
    "contexts",
    _required("revision", BigInteger),
    _required("body", Json(Context)),
)

fingerprints = _by_context(
    "fingerprints",
    _key("id"),
    _required("use_count", BigInteger),
    _required("body", Json(Fingerprint)),
)

clusters = _by_context(
    "clusters",
    _key("id"),
    _required("member_count", BigInteger),
    _required("body", Json(Cluster)),
)

gaps = _by_context(
    "gaps",
    _key("id"),
    _required("status", Text),
    _required("category", Text),
    _required("severity_rank", Integer),
    _required("failure_count", BigInteger),
    _required("body", Json(Gap)),
    Column("kind", Text, nullable=False, server_default="topic"),
    Column("ranking_rate", Double),  # see `read.gaps`
    Column("avoidable_failures", BigInteger),
    Column("was_tried", Boolean),  # one of its solutions is applied, or has been withdrawn
)

patterns = _by_context(
    "patterns",
    _key("id"),
    _required("vector", Text),  # base64
    _required("near", Double),
    _required("body", Json(Pattern)),
    Column("evidence", Json(dict[int, str])),  # see `PatternChanges`
)

points = _by_context(
    "points",
    _key("id"),
    _required("revision", BigInteger),  # here, in regions, risks and lenses, it tells a cache what is new
    _required("known", Boolean),
    _required("outcome_number", BigInteger),
    _required("vector", LargeBinary),
    Index("points_by_revision", "context_hash", "revision"),
)

regions = _by_context(
    "regions",
    _key("id"),
    _required("revision", BigInteger),
    _required("body", Packed(Region)),
)

risks = _by_context(  # apart from `lenses`, which are far larger and change far less often
    "risks",
    _required("revision", BigInteger),
    _required("body", Packed(RiskWeights)),
)

lenses = _by_context(  # how a context compares vectors
    "lenses",
    _required("revision", BigInteger),
    _required("generation", Text),  # new with each full update
    _required("body", Packed(VectorSpace)),
)

knowledge = _by_context(  # what an export needs beyond the other tables
    "knowledge",
    _key("id"),
    _required("body", Packed(Entry)),
)

imports = Table(  # the payload of the command of this number, until a snapshot is known to cover it
    "imports",
    metadata,
    _key("number", BigInteger),
    _required("body", LargeBinary),
)

salts = Table("salts", metadata, _key("number", Integer), _required("body", Json(Salts)))  # one row

embedding = Table("embedding", metadata, _key("body"))  # one row: the pipeline, as in the manifest

outcomes = _by_context(
    "outcomes",
    _key("number", BigInteger),
    _required("revision", BigInteger),
    _required("id", AnyText),
    _required("time", Double),
    _required("text", AnyText),
    Column("failed", Boolean),
    Column("error", AnyText),
    Column("tools", Json(tuple[str, ...])),
    _required("result", Text),
    _required("novelty", Double),
    Column("session_id", AnyText),
    Column("user_id", AnyText),
    Column("release", AnyText),
    Column("url", AnyText),
    _required("source", AnyText),
    _required("position", BigInteger),
    _required("details", Json(dict[str, Any])),  # the record's other fields
    Column("direction", LargeBinary),  # of its vector, to find a success near a failure
    Column("inferred", Boolean),  # it has no given verdict, and its run was read for signals
    Column("signals", Json(tuple[RunSignal, ...])),
    Column("timed", Boolean, nullable=False, server_default=true()),  # otherwise `time` is a stand-in
    Column("arrival", Double, nullable=False, server_default="0"),  # when it was stored, by the wall clock
    Index("outcomes_by_id", "id"),
    Index("outcomes_by_time", "time", "context_hash", "number"),
    Index("outcomes_by_release", "release", "time"),
)

verdicts = _by_context(  # from later scores and turns. An outcome's row with the highest revision holds
    "verdicts",
    _key("outcome_number", BigInteger),
    _key("revision", BigInteger),
    Column("failed", Boolean),
    Column("inferred", Boolean),
    Column("signals", Json(tuple[RunSignal, ...])),
)

questions = _by_context(  # the runs that a review has asked about. No rewind undoes that
    "questions",
    _key("outcome_number", BigInteger),
    _required("place", BigInteger),  # among those that were drawn together
    _required("asked_at", Double),  # by the wall clock
    _required("pool", BigInteger),  # how many runs it was drawn from
    _required("preference", Double),  # this and `excess`: see `review.Draw`
    _required("excess", Double),
)

members = _memberships("members")  # of clusters
failures = _memberships("failures")  # of gaps

outcome_words = Table(  # see `indexing`, which also adds the index of `words`
    "outcome_words",
    metadata,
    _serial(),
    _required("context_hash", OrderedText),
    _required("outcome_number", BigInteger),
    _required("words", Text().with_variant(PostgresType("TSVECTOR"), "postgresql")),
    Index("outcome_words_by_outcome", "context_hash", "outcome_number"),
)

buckets = _by_context(  # hourly counts at the default window, kept for the charts after they leave it
    "buckets",
    _key("gap_id"),  # empty for the context as a whole
    _key("start", Double),
    _required("failures", BigInteger),
    _required("outcomes", BigInteger),
)

RELEASE_LENGTH = 200  # characters. It is part of a key, and PostgreSQL limits the size of those
releases = _by_context(
    "releases",
    _key("release", AnyText),
    _required("first_seen", Double),
    _required("revision", BigInteger),
)

merges = _by_context(
    "merges",
    _key("kind"),
    _key("old_id"),
    _required("new_id", Text),
    _required("revision", BigInteger),
)

events = _by_context(
    "events",
    _key("sequence", BigInteger),
    _required("revision", BigInteger),
    _required("stream", Text),
    _required("time", Double),
    Column("gap_id", Text),
    _required("body", Json(Event)),
    Column("outcome_number", BigInteger),  # of the outcome that it scored for novelty
    Index("events_by_stream", "stream", "time"),
    Index("events_by_gap", "gap_id"),
)

commands = Table(
    "commands",
    metadata,
    _key("number", BigInteger),
    _required("token", Text),  # tells a retry that its first attempt was committed
    _required("context_hash", OrderedText),
    _required("body", Json(Command)),
    Column("revision", BigInteger),  # of its receipt: null while it is queued
    Column("error", AnyText),
    Column("backdated_to", Double),
    Column("seen", Json(dict[str, str])),  # the names of its gaps or its cluster, when it was given
)

command_floor = Table(  # numbers of commands that a restore has lost. New ones are numbered above them
    "command_floor", metadata, _key("number", BigInteger)
)

inbox = Table(  # requests to the intake. `number` and `bytes` are running totals of their records and sizes
    "inbox",
    metadata,
    _key("number", BigInteger),
    _required("bytes", BigInteger),
    _required("received_at", Double),  # by the wall clock
    Column("body", Text),  # null once a snapshot covers it
)

waiting = Table(  # at most one row: what the join holds until the rest of it comes
    "waiting",
    metadata,
    _key("traces", BigInteger),
    _required("scores", BigInteger),
)

rejects = Table(
    "rejects",
    metadata,
    _serial(),
    _required("id", OrderedText),
    _required("source", AnyText),
    _required("position", BigInteger),
    _required("cause", AnyText),
    _required("record", AnyText),
    Column("rejected_at", Double),  # by the wall clock
    Column("inbox_number", BigInteger),  # of its request to the intake, until the job stores its own copy
    Index("rejects_by_id", "id", unique=True),
    Index("rejects_by_request", "inbox_number"),
)

alert_levels = _by_context(  # a gap's announced severity. Its row with the highest revision holds
    "alert_levels",
    _key("gap_id"),
    _key("revision", BigInteger),
    Column("confirmation_id", Text),  # of the event that confirmed it: null unless it is confirmed now
    _required("severity_rank", Integer),
)

outbox = Table(  # an alert on its way to one endpoint. Its times are the wall clock's
    "outbox",
    metadata,
    _serial(),  # never used twice, even after a rewind
    _required("endpoint", Text),
    _required("id", Text),
    _required("context_hash", Text),
    _required("revision", BigInteger),
    _required("body", Json(Alert)),
    Column("released_at", Double),  # null until a snapshot covers it
    Column("message_id", Text),  # fixed before the first attempt, and shared by the alerts of a digest
    Column("not_before", Double),  # from Retry-After
    Column("settled_at", Double),
    Column("fate", Text),  # null until it is settled
    Index("outbox_by_id", "endpoint", "id", unique=True),
    sqlite_autoincrement=True,
)

stopped_webhooks = Table(  # endpoints that have said that they will take no message
    "stopped_webhooks",
    metadata,
    _key("endpoint", Text),
    _required("url_digest", Text),
    _required("reason", Text),
)

GROUPS = {Group.CLUSTER: clusters, Group.GAP: gaps}
MEMBERSHIPS = {Group.CLUSTER: members, Group.GAP: failures}
ABOUT_OUTCOMES = (verdicts, questions, members, outcome_words)  # and `failures`, which retention treats apart


def of_outcome(rows: FromClause, outcome: FromClause = outcomes) -> ColumnElement[bool]:
    """Join rows to the outcome that they are about."""
    return (rows.c.context_hash == outcome.c.context_hash) & (rows.c.outcome_number == outcome.c.number)


def is_latest(joined: Table) -> ColumnElement[bool]:
    """Whether a row of memberships is the one that holds."""
    later = joined.alias()
    same = later.c.context_hash == joined.c.context_hash, later.c.outcome_number == joined.c.outcome_number
    return ~exists().where(*same, later.c.revision > joined.c.revision)


def in_context(table: Table, context_hash: str | None) -> list[ColumnElement[bool]]:
    """None stands for every context."""
    return [] if context_hash is None else [table.c.context_hash == context_hash]


def bodies(table: Table, context_hash: str | None = None, **values: object) -> Select[Any]:
    """Select the bodies of the rows that have these values."""
    return select(table.c.body).where(*in_context(table, context_hash)).filter_by(**values)
