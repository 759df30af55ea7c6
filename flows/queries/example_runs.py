"""A gap in detail: a few of its failures, each beside the nearest run that worked, and the fixes tried."""

import glob
from collections.abc import Sequence
from fnmatch import fnmatchcase

import numpy as np
from msgspec.structs import asdict

from openworld.flows.store import Reader, Slice, StoredOutcome
from openworld.operators.behaviors.alignment import Row, align, mistaken_step, parting
from openworld.operators.behaviors.measures import measures_of, meets
from openworld.operators.facts.fact import FACT_LENGTH
from openworld.operators.solutions.applied import helped
from openworld.operators.text.errors.masking import MASK, error_template
from openworld.operators.text.shares import percent
from openworld.operators.text.words import shorten
from openworld.schemas.base import Value
from openworld.schemas.behavior import Condition, Trait
from openworld.schemas.events import SolutionWithdrawn, Stream
from openworld.schemas.gap import CauseKind, Gap, Kind
from openworld.schemas.outcome import Step
from openworld.schemas.solution import MarkOutOfScope, Solution
from openworld.schemas.vector import Vector, from_coarse

RUNS = 3
_CANDIDATES = 50  # the gap's latest outcomes, which the runs are chosen from
_LIKE_RUNS = 20  # the nearest successes, among which one without a behaviour is looked for
_SEARCHED = 2_000  # outcomes, both now and before the gap. More would find rarer requests, and take longer


class Attempt(Value, frozen=True):
    """A time that a solution was in force, and what came of it."""

    solution: Solution  # as it was applied, with its effect
    helped: bool | None  # None while that cannot be told
    result: str


def attempts(reader: Reader, gap: Gap) -> tuple[Attempt, ...]:
    """Latest first. A gap lists only the last attempt of each solution, and its events have the others."""
    listed = [each for each in gap.solutions if each.effect]
    events = reader.latest_events([Stream.FEEDBACK], gap=gap) if listed else []
    ended = [each.solution for each in reversed(events) if isinstance(each, SolutionWithdrawn)]
    last = {(each.id, each.withdrawn_at, each.action) for each in listed}
    earlier = [each for each in ended if (each.id, each.withdrawn_at, each.action) not in last]
    return tuple(map(_attempt, [*listed, *earlier]))


def _attempt(solution: Solution) -> Attempt:
    effect, has_helped = solution.effect, helped(solution, recovered=False)
    if isinstance(solution.action, MarkOutOfScope):
        return Attempt(solution, None, "It is not meant to change the failure rate.")
    ended = solution.withdrawn_at is not None
    if effect is None or effect.rate_after is None:
        return Attempt(
            solution, None, f"No scored run {'came while it was applied' if ended else 'has come since'}."
        )
    fell = effect.rate_after < effect.rate_before
    verdict = {
        True: "It helped",
        False: "It helped little, if at all" if fell else "It did not help",
        None: "Too few runs to tell" if ended else "Too early to tell",
    }[has_helped]
    rates = f"{percent(effect.rate_before)} failed before, and {percent(effect.rate_after)} with it"
    return Attempt(solution, has_helped, f"{verdict}: {rates}.")


class ExampleRun(Value, frozen=True):
    failure: StoredOutcome
    failed_step: int | None  # its place in the failure's `steps`, from 0
    success: StoredOutcome | None
    similarity: float | None  # of the two requests
    alignment: tuple[Row, ...] = ()  # the calls of the two, matched in order
    parting: int | None = None  # the row of that at which they part

    @property
    def tells_more(self) -> bool:
        """Whether it shows anything that the gap's examples and causes do not."""
        return bool(self.success or self.failure.steps) or self.failure.response is not None


class GapWithRuns(Gap, frozen=True, kw_only=True):
    example_runs: tuple[ExampleRun, ...]
    attempts: tuple[Attempt, ...] = ()


def with_example_runs(reader: Reader, gap: Gap) -> GapWithRuns:
    chosen = _choose(gap, reader.member_page(gap, Slice(_CANDIDATES)).items)
    near = _nearest_successes(reader, gap, [each.number for each in chosen])
    successes = reader.finder.numbered(gap.context_hash, [number for number, _ in near.values()])
    mistake, runs = gap.behavior.conditions[-1] if gap.behavior else None, []
    for failure in chosen:
        number, similarity = near.get(failure.number, (0, None))
        step, success = blamed_step(gap, failure), successes.get(number)
        rows = align(failure.calls, success.calls) if success else ()
        place = parting(rows, failure.calls, success.calls, mistake, step) if success else None
        runs.append(ExampleRun(failure, step, success, similarity, rows, place))
    return GapWithRuns(**asdict(gap), example_runs=tuple(runs), attempts=attempts(reader, gap))


def _nearest_successes(reader: Reader, gap: Gap, failures: list[int]) -> dict[int, tuple[int, float]]:
    """Return a success's number and similarity for each failure that has one nearby.

    Fingerprints would not do, because a topic that starts to fail loses its own.
    """
    stored = reader.vectors.edition(gap.context_hash)
    records = reader.finder.records(gap.context_hash, failures)
    failed = {number: each.direction for number, each in records.items() if each.direction}
    if not (stored and failed):
        return {}
    size = len(failed[max(failed)])  # a context's first few outcomes may have had another length
    failed, worked = (
        {number: each for number, each in found.items() if len(each) == size}
        for found in (failed, reader.vectors.success_directions(gap, _SEARCHED))
    )
    if not worked:
        return {}
    same = stored[0].similarity_threshold
    similarities = from_coarse(list(failed.values())) @ from_coarse(list(worked.values())).T
    found = {}
    for number, row in zip(failed, similarities, strict=True):
        near = nearest(list(worked), row, same, _LIKE_RUNS)
        # One that is only nearby would be shown as the same request gone well, unless the gap rests on such.
        like = [each for each in near if near[each] >= same or (gap.behavior and gap.behavior.like_runs)]
        best = _without_the_mistake(reader, gap, like)
        if best is not None:
            found[number] = best, near[best]
    return found


def _without_the_mistake(reader: Reader, gap: Gap, near: list[int]) -> int | None:
    """Return the nearest run without the gap's behaviour. One that had the occasion for it comes first."""
    if (behavior := gap.behavior) is None:
        return next(iter(near), None)
    *occasion, mistake = behavior.conditions
    if mistake.tool and not mistake.negated and mistake.trait is not Trait.CALLS:
        occasion.append(Condition(Trait.CALLS, mistake.tool))
    records = reader.finder.records(gap.context_hash, near)
    measures = {number: measures_of(each.outcome) for number, each in records.items()}
    # Where the fault lies with a model or a release, a run that did the same is the one to compare with.
    free = [each for each in near if not meets(measures[each], behavior.conditions)]
    free = near if behavior.facts and not free else free
    return max(free, key=lambda each: meets(measures[each], occasion), default=None)


def _choose(gap: Gap, members: Sequence[StoredOutcome]) -> list[StoredOutcome]:
    """Prefer a run with a step that failed, then one of the gap's typical requests, then the latest."""

    def rank(member: StoredOutcome) -> tuple[int, bool, int]:
        typical = any(example.removesuffix("…") in member.text for example in gap.examples)
        return max(_blame(gap, member), default=0), typical, member.number

    by_text: dict[str, StoredOutcome] = {}
    for failure in sorted((each for each in members if each.failed), key=rank, reverse=True):
        by_text.setdefault(failure.text, failure)
    return list(by_text.values())[:RUNS]


def blamed_step(gap: Gap, member: StoredOutcome) -> int | None:
    """Return the step that a behaviour is about or, of those that have most to do with the gap, the last."""
    if gap.behavior:
        return mistaken_step(member.calls, gap.behavior.conditions)
    blame, place = max(((blame, place) for place, blame in enumerate(_blame(gap, member))), default=(0, 0))
    return place if blame else None


def _blame(gap: Gap, member: StoredOutcome) -> list[int]:
    """Score each step. Being the gap's subject outweighs an error and both causes together."""
    tools = {cause.value for cause in gap.causes if cause.kind is CauseKind.TOOL}
    errors = [cause.value for cause in gap.causes if cause.kind is CauseKind.ERROR]
    return [
        4 * _is_subject(gap, step)
        + (1 + (step.tool in tools) + _fits(step.error, errors) if step.error else 0)
        for step in member.steps or ()
    ]


def _is_subject(gap: Gap, step: Step) -> bool:
    """A tool that gives wrong results raises no error, and is still the step to look at."""
    if gap.kind is Kind.ERROR and gap.subject and step.error:
        return _fits(step.error, [gap.subject])
    return gap.kind is Kind.TOOL and step.tool == gap.subject


def _fits(error: str, templates: list[str]) -> bool:
    """A context may have learned to mask more of an error than its own template does."""
    own = shorten(error_template(error), FACT_LENGTH)
    return any(fnmatchcase(own, glob.escape(each).replace(MASK, "*")) for each in templates)


def nearest(numbers: Sequence[int], similarities: Vector, same: float, limit: int) -> dict[int, float]:
    """Return the outcomes that are nearby and their similarities, nearest first, and latest among equals.

    Nearby is at least half way from an unrelated request to `same`, from which two count as one kind.
    """
    floor = min(same, (same + float(np.quantile(similarities, 0.25))) / 2)
    ranked = np.lexsort((np.array(numbers), similarities))[::-1][:limit]
    return {
        numbers[n]: round(min(float(similarities[n]), 1.0), 4) for n in ranked if similarities[n] >= floor
    }
