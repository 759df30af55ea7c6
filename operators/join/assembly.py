"""The join outside a flow, for records that are all at hand, as when a file is inspected."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from openworld.operators.join.join import Join
from openworld.operators.signals.run import frustrated
from openworld.schemas.config import Config
from openworld.schemas.outcome import Outcome, Reject
from openworld.schemas.records import NextTurn, Record, Rescore


def assemble(records: Iterable[Record], config: Config | None = None) -> Iterator[Outcome | Reject]:
    """Join records in memory, with their final verdicts. A score with no outcome here is left out."""
    join, results = Join(config or Config()), list[Outcome | Reject]()
    places: dict[tuple[str, str], int] = {}
    for item in (*join.take(records), *join.flush()):
        if isinstance(item, Outcome):
            places.setdefault((item.context_hash, item.id), len(results))
        if isinstance(item, Outcome | Reject):
            results.append(item)
        elif isinstance(item, Rescore | NextTurn) and (key := (item.context_hash, item.outcome_id)) in places:
            outcome = results[place := places[key]]
            assert isinstance(outcome, Outcome)
            if isinstance(item, Rescore):
                results[place] = replace(outcome, success=item.success, outcome=item.outcome)
            elif item.frustrated:
                results[place] = frustrated(outcome)
    return iter(results)
