"""Makes a person's command about a gap from the ids that they gave."""

from datetime import UTC
from typing import Any

from openworld.flows.store import Reader, UnknownIdError, expand_id
from openworld.schemas.commands import Command
from openworld.schemas.errors import RefusedError
from openworld.schemas.gap import Gap


def gap_command(reader: Reader, kind: Any, gap_id: str, **given: Any) -> Command:
    """`kind` is a type of `GapCommand`, and `given` has its fields. Any id may be a unique prefix."""
    gap = reader.gap(gap_id)
    fields = given | {name: each.strip() or None for name, each in given.items() if isinstance(each, str)}
    if "title" in fields:
        fields["title"] = " ".join(given["title"].split())
    if until := given.get("until"):
        fields["until"] = until.replace(tzinfo=until.tzinfo or UTC).astimezone(UTC)
    if "solution_id" in fields:
        fields["solution_id"] = _solution_id(gap, given["solution_id"])
    if "other_id" in fields:
        other = reader.gap(given["other_id"])
        if other.context_hash != gap.context_hash:
            raise RefusedError(f"gaps {gap.id[:8]} and {other.id[:8]} are in different contexts")
        fields["other_id"] = other.id
    command: Command = kind(context_hash=gap.context_hash, gap_id=gap.id, **fields)
    return command


def _solution_id(gap: Gap, prefix: str) -> str:
    ids = [solution.id for solution in gap.solutions]
    if not ids:
        raise UnknownIdError(f"gap {gap.id[:8]} has no solutions: a gap gets them when it is confirmed")
    try:
        return expand_id("solution", prefix, ids)
    except UnknownIdError as error:
        raise UnknownIdError(f"{error}; gap {gap.id[:8]} has {', '.join(id_[:8] for id_ in ids)}") from None
