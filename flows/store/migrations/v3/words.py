"""Add the indexes by which outcomes are found."""

from alembic import op

from openworld.flows.store.migrations.versions.v2_extend_tables import add_word_table
from openworld.flows.store.outcome_words import index_all


def upgrade() -> None:
    op.create_index("outcomes_by_id", "outcomes", ["id"])
    op.create_index("outcomes_by_time", "outcomes", ["time", "context_hash", "number"])
    op.create_index("outcomes_by_release", "outcomes", ["release", "time"])
    add_word_table("outcome_words")
    index_all(op.get_bind())
