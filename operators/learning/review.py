"""Which runs to ask about.

Most are drawn evenly from all the runs with no verdict. While a gap is suspected, some are drawn evenly from
its runs. A run is never preferred to another of its gap for being likely to fail, so a gap's rate needs no
weights. The overall rate does, so each draw notes the chance that it had.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from openworld.operators.facts.fact import facts_of
from openworld.operators.search.evidence import excess
from openworld.schemas.gap import CauseKind, Gap, Status
from openworld.schemas.outcome import Outcome
from openworld.schemas.signals import VerdictSource

SUSPECT_SHARE = 0.2  # of the draws. More confirms a gap sooner, and widens the interval of the overall rate
_ENOUGH = 30  # verdicts on a suspect. If they have not confirmed it, it is cleared
_PRIOR = 4  # verdicts that a guess at a suspect's rate is worth
_SUSPICIOUS = 0.1  # nats that each further verdict on a suspect must be expected to give
_UNKNOWN_RATE = 0.25  # stands in until there is a model. A wrong one biases nothing
_GOLDEN = (5**0.5 - 1) / 2  # steps of this size round a circle leave the most even gaps, however few they are


@dataclass(frozen=True)
class Run:
    context_hash: str
    groups: tuple[Hashable, ...]  # the gaps that it could help to confirm
    failed: bool | None  # by a given verdict
    inferred_failure: bool
    probability: float | None

    @classmethod
    def of(
        cls, outcome: Outcome, gap: Gap | None, failed: bool | None, probability: float | None = None
    ) -> "Run":
        groups: list[Hashable] = []
        if gap is None or _is_suspected(gap):
            facts = (fact for fact in facts_of(outcome) if fact[0] is not CauseKind.SIGNAL)  # never a gap
            groups = [*([gap.id] if gap else []), ("request", outcome.text), *facts]
        return cls(outcome.context_hash, tuple(groups), failed, bool(outcome.signals), probability)


@dataclass(frozen=True)
class Draw:
    place: int  # among the candidates
    preference: float  # its chance of being drawn, over what an even draw would have given it
    excess: float  # how likely it seemed to fail, less the mean of those that it was drawn from


def draw(
    candidates: Sequence[Run], judged: Sequence[Run], count: int, needed: int, rng: np.random.Generator
) -> list[Draw]:
    """Draw from an even sample of the runs with no verdict. A gap is confirmed by `needed` failures."""
    # Even steps along this order reach likely and unlikely failures, and every kind of run, in proportion.
    left = sorted(range(len(candidates)), key=lambda place: _order(candidates[place]))
    suspects, draws = _suspects(candidates, judged, needed), list[Draw]()
    guesses = np.array([_guess(run, _UNKNOWN_RATE) for run in candidates])
    along, turn = rng.random(2)
    while left and len(draws) < count:
        suspect = next((each for each in suspects if each.wanted and each.places), None)
        along = (along + _GOLDEN) % 1
        turn = (turn + SUSPECT_SHARE) % 1
        if suspect and turn < SUSPECT_SHARE:
            place = int(rng.choice(sorted(suspect.places)))
            suspect.wanted -= 1
        else:
            place = left[int(along * len(left))]
        preference = 1.0
        if suspect:
            preference += SUSPECT_SHARE * ((place in suspect.places) * len(left) / len(suspect.places) - 1)
        draws.append(Draw(place, preference, float(guesses[place] - guesses[left].mean())))
        left.remove(place)
        for each in suspects:
            each.places.discard(place)
    return draws


@dataclass
class _Suspect:
    nats: float  # that each further verdict is expected to give
    places: set[int]
    wanted: int  # verdicts


def _suspects(candidates: Sequence[Run], judged: Sequence[Run], needed: int) -> list[_Suspect]:
    """Return the groups that look as if they fail more than their contexts, the quickest to prove first."""
    verdicts: dict[tuple[str, Hashable], list[bool]] = defaultdict(list)
    places: dict[tuple[str, Hashable], set[int]] = defaultdict(set)
    for run in judged:
        for group in (None, *run.groups):
            verdicts[run.context_hash, group].append(bool(run.failed))
    for place, run in enumerate(candidates):
        for group in run.groups:
            places[run.context_hash, group].add(place)

    suspects = []
    for (context, group), members in places.items():
        known, overall = verdicts[context, group], verdicts[context, None]
        if len(known) >= _ENOUGH or sum(known) + len(members) < needed:
            continue
        usual = (sum(overall) + 1) / (len(overall) + 3)
        guess = fmean(_guess(candidates[place], usual) for place in members)
        rate = (sum(known) + _PRIOR * guess) / (len(known) + _PRIOR)
        nats = float(excess(rate, 1, usual))
        if nats >= _SUSPICIOUS and sum(known) + rate * len(members) >= needed:
            suspects.append(_Suspect(nats * (1 + len(known)) ** 0.5, members, _ENOUGH - len(known)))
    return sorted(suspects, key=lambda each: -each.nats)


def _is_suspected(gap: Gap) -> bool:
    is_inferred = gap.verdict_source is VerdictSource.INFERRED
    return gap.status is Status.MONITORING or (is_inferred and gap.status is Status.CONFIRMED)


def _guess(run: Run, usual: float) -> float:
    if run.probability is not None:
        return run.probability
    return (1 + usual) / 2 if run.inferred_failure else usual


def _order(run: Run) -> tuple[str, float, bool, str]:
    return run.context_hash, run.probability or 0.0, run.inferred_failure, str(run.groups)
