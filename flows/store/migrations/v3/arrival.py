"""Add whether an outcome has a time of its own, and when it arrived."""

import time

from alembic import op
from sqlalchemy import Boolean, Column, Double, text, true


def upgrade() -> None:
    op.add_column("outcomes", Column("timed", Boolean, nullable=False, server_default=true()))
    op.add_column("outcomes", Column("arrival", Double, nullable=False, server_default="0"))
    # Their arrival is not known, so retention counts from the upgrade.
    op.execute(text("UPDATE outcomes SET arrival = :now").bindparams(now=time.time()))
