"""Compares two sources. Each is read on its own, so they may share ids."""

from openworld.flows.queries.comparison import compare_outcomes
from openworld.flows.runtime.in_memory import read_outcomes
from openworld.flows.sources.listing import Listing
from openworld.flows.sources.memory import Source, as_paths
from openworld.schemas.comparison import Comparison, Outcomes
from openworld.schemas.config import Config
from openworld.schemas.errors import OpenworldError


class NoOutcomesError(OpenworldError):
    """A side with nothing in it must never pass for "no change"."""


def compare_sources(
    before: Source, after: Source, config: Config, format: str | None = None, *, allow_missing: bool = False
) -> Comparison:
    Listing(as_paths(after)).check()  # before the work on the other side
    sides, notes = [], []
    for role, source in (("before", before), ("after", after)):
        name, read = ", ".join(as_paths(source)) or role, read_outcomes(source, config, format)
        if not read.outcomes:
            first = "".join(f": {each.source}:{each.position}: {each.cause}" for each in read.rejects[:1])
            raise NoOutcomesError(f"no usable record in {name}{first}")
        if repeated := read.summary.repeated:
            notes.append(f"Records dropped from the {role} side for a repeated id: {repeated:,}.")
        if waiting := read.summary.waiting_scores:
            notes.append(f"Scores on the {role} side whose outcome is not there: {waiting:,}.")
        sides.append(Outcomes(name, read.outcomes, len(read.rejects), repeated))
    return compare_outcomes(sides[0], sides[1], notes, allow_missing=allow_missing)
