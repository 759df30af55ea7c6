"""How many of the failures the gaps hold, and what goes wrong most often whether or not a gap stands."""

from collections import Counter
from typing import Literal

from msgspec.structs import replace

from openworld.flows.queries.formatting import counted
from openworld.flows.store import Reader, Slice
from openworld.flows.store.read.finding import OutcomeFilter
from openworld.operators.signals.run import is_hand_off
from openworld.operators.text.errors.masking import error_template
from openworld.operators.text.shares import percent
from openworld.schemas.base import Value
from openworld.schemas.signals import VerdictSource

_SAMPLED = 500  # the latest runs, which name the candidates. Each is then counted among all runs
_LISTED = 5


class Share(Value, frozen=True):
    verdict_source: VerdictSource
    failure_count: int
    explained_count: int  # by gaps that were ever confirmed

    def __str__(self) -> str:
        kind = "inferred failure" if self.verdict_source is VerdictSource.INFERRED else "failure"
        share = percent(self.explained_count / self.failure_count)
        return f"Gaps hold {self.explained_count:,} of {counted(self.failure_count, kind)} ({share})."


class Trouble(Value, frozen=True):
    kind: Literal["tool_error", "hand_off"]
    tool: str
    error: str | None  # its template
    run_count: int | None  # None if there are too many to count at once

    def __str__(self) -> str:
        runs = "very many runs" if self.run_count is None else f"{self.run_count:,} runs"
        return f"{self.tool}: {self.error or 'hands the conversation off'} ({runs})"


class Explained(Value, frozen=True):
    shares: list[Share]
    commonest: list[Trouble]


def explained(reader: Reader, context_hash: str | None = None) -> Explained:
    return Explained(_shares(reader, context_hash), _commonest(reader, context_hash))


def _shares(reader: Reader, context_hash: str | None) -> list[Share]:
    """Given and inferred failures are never added up."""
    contexts = reader.contexts(context_hash)
    failures = {
        VerdictSource.GIVEN: sum(each.failure_count for each in contexts),
        VerdictSource.INFERRED: sum(each.inferred_failure_count for each in contexts),
    }
    held = Counter[VerdictSource]()
    for gap in reader.gaps(context_hash=context_hash or None):
        for source in VerdictSource if gap.confirmed_at else ():
            held[source] += gap.failure_count if source is gap.verdict_source else gap.other_failure_count
    return [Share(source, count, held[source]) for source, count in failures.items() if count]


def _commonest(reader: Reader, context_hash: str | None) -> list[Trouble]:
    everything, seen = OutcomeFilter(context_hash=context_hash), Counter[tuple[str, str | None]]()
    for run in reader.finder.page(everything, Slice(_SAMPLED)).items:
        steps = run.steps or ()
        met = [(step.tool, error_template(step.error)) for step in steps if step.tool and step.error]
        handed = [(step.tool, None) for step in steps if step.tool and is_hand_off(step.tool)]
        seen.update(list(dict.fromkeys([*met, *handed])))
    found = []
    for (tool, error), count in seen.most_common(_LISTED):
        if count > 1:
            its = {"failed_tool": tool, "error": error} if error else {"tool": tool}
            total = reader.finder.keys(replace(everything, **its), Slice(1)).total
            found.append(Trouble("tool_error" if error else "hand_off", tool, error, total))
    return sorted(found, key=lambda each: -(each.run_count or float("inf")))
