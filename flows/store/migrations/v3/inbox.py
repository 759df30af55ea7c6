"""Rename a field of the spans that wait in the inbox."""

import msgspec
from alembic import op
from sqlalchemy import text


def upgrade() -> None:
    connection = op.get_bind()
    numbers = text("SELECT number FROM inbox WHERE body LIKE '%failed_steps%'")
    for number in connection.scalars(numbers).all():
        row = {"number": number}
        batch = msgspec.json.decode(
            connection.scalar(text("SELECT body FROM inbox WHERE number = :number"), row)
        )
        for span in (item["span"] for item in batch["items"] if "failed_steps" in item.get("span", ())):
            span["results"] = span.pop("failed_steps")
        body = msgspec.json.encode(batch).decode()
        connection.execute(text("UPDATE inbox SET body = :body WHERE number = :number"), row | {"body": body})
