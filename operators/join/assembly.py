"""The join outside a flow, for records that are all at hand, as when a file is inspected."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from openworld.operators.join.join import Join
from openworld.operators.signals.run import in_order
from openworld.schemas.config import Config
from openworld.schemas.outcome import Outcome, Reject
from openworld.schemas.records import NextTurn, Record, Rescore
from openworld.schemas.signals import RunSignal


def assemble(records: Iterable[Record], config: Config | None = None) -> Iterator[Outcome | Reject]:
    """Join records in memory, with their final verdicts. A score with no outcome here is left out."""
    join = Join(config or Config())
    results: list[Outcome | Reject] = []
    places: dict[tuple[str, str], tuple[int, Outcome]] = {}
    for item in (*join.take(records), *join.flush()):
        if isinstance(item, Rescore | NextTurn):
            if found := places.get(key := (item.context_hash, item.outcome_id)):
                revised = results[found[0]] = _revised(found[1], item)
                places[key] = found[0], revised
            continue
        if isinstance(item, Outcome):
            places.setdefault((item.context_hash, item.id), (len(results), item))
        if isinstance(item, Outcome | Reject):
            results.append(item)
    return iter(results)


def _revised(outcome: Outcome, news: Rescore | NextTurn) -> Outcome:
    if isinstance(news, Rescore):
        return replace(outcome, success=news.success, outcome=news.outcome)
    signals = in_order((*(outcome.signals or ()), RunSignal.USER_FRUSTRATED))
    return replace(outcome, signals=signals) if news.frustrated else outcome
