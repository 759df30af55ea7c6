"""Fill in what version 1 of the store did not record, so that no reader has to allow for it."""

import time

from alembic import op
from sqlalchemy import text

from openworld.operators.join.forgotten import cut_note

_PERHAPS_CUT_BYTES = 32_768  # a reject was cut at twice this, and then redacted, with no note of the cut


def upgrade() -> None:
    connection = op.get_bind()
    undated = "SELECT number, record FROM rejects WHERE rejected_at IS NULL AND length(record) > :length"
    for number, record in connection.execute(text(undated), {"length": _PERHAPS_CUT_BYTES // 4}).all():
        if len(record.encode()) > _PERHAPS_CUT_BYTES:
            change = text("UPDATE rejects SET record = :record WHERE number = :number")
            connection.execute(change, {"record": record + cut_note(record), "number": number})
    connection.execute(
        text("UPDATE rejects SET rejected_at = :now WHERE rejected_at IS NULL"), {"now": time.time()}
    )
    connection.execute(
        text("UPDATE events SET body = replace(body, :old, :new) WHERE body LIKE :has"),
        {"old": ',"kind":null', "new": "", "has": '%,"kind":null%'},
    )
