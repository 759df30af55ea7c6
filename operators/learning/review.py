"""Which runs to ask about.

Most are drawn evenly from all the runs with no verdict. While a gap is suspected, some are drawn evenly from
its runs. A run is never preferred to another of its gap for being likely to fail, so a gap's rate needs no
weights. The overall rate does, so each draw notes the chance that it had.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from openworld.operators.behaviors.measures import STEPS, Measures
from openworld.operators.facts.kinds import facts_of
from openworld.operators.search.columns import NUMBERS
from openworld.operators.search.evidence import PROOF, excess
from openworld.schemas.gap import CauseKind, Gap, Status
from openworld.schemas.outcome import Outcome
from openworld.schemas.signals import VerdictSource

SUSPECT_SHARE = 0.15  # of the draws. More confirms a gap sooner, and widens the overall rate's interval
_ENOUGH = 30  # verdicts on a suspect. If they have not confirmed it, it is cleared
_PRIOR = 4  # verdicts that a guess at a suspect's rate is worth
_SUSPICIOUS = 0.1  # nats that each further verdict on a suspect must be expected to give
_TO_PROVE = 2 * PROOF  # nats. Detection asks for about as much again, for the rules that it tried
_UNKNOWN_RATE = 0.25  # stands in until there is a model. A wrong one biases nothing
_GOLDEN = (5**0.5 - 1) / 2  # steps of this size round a circle leave the most even gaps, however few they are


@dataclass(frozen=True)
class Run:
    context_hash: str
    request: str
    groups: tuple[Hashable, ...]  # the gaps that it could help to confirm
    failed: bool | None  # by a given verdict
    inferred_failure: bool
    probability: float | None

    @classmethod
    def of(
        cls,
        outcome: Outcome,
        measures: Measures,
        gap: Gap | None,
        failed: bool | None,
        probability: float | None,
    ) -> "Run":
        """Its groups are of every kind that detection can make a gap of. A signal is none."""
        groups: list[Hashable] = []
        if gap is None or _is_suspected(gap):
            groups += [gap.id, outcome.text] if gap else [outcome.text]
            groups += (fact for fact in facts_of(outcome) if fact[0] is not CauseKind.SIGNAL)
            groups += (each for each in measures if each.trait not in NUMBERS)
            groups += [(STEPS, measures[STEPS])] if STEPS in measures else []
        return cls(
            outcome.context_hash, outcome.text, tuple(groups), failed, bool(outcome.signals), probability
        )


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
    to_proof: float  # the verdicts that it is expected to need yet
    places: set[int]
    wanted: int  # verdicts


def _suspects(candidates: Sequence[Run], judged: Sequence[Run], needed: int) -> list[_Suspect]:
    """Return the groups that look as if they fail more than their contexts, the quickest to prove first."""
    runs, members = [*candidates, *judged], defaultdict[tuple[str, Hashable], list[int]](list)
    for place, run in enumerate(runs):
        for group in run.groups:
            members[run.context_hash, group].append(place)
    verdicts = Counter(run.context_hash for run in judged)
    failures = Counter(run.context_hash for run in judged if run.failed)
    usual = {each: (failures[each] + 1) / (verdicts[each] + 3) for each in {run.context_hash for run in runs}}
    guesses = [_guess(run, usual[run.context_hash]) for run in candidates]

    suspects = []
    for (context, group), places in members.items():
        known = [bool(runs[place].failed) for place in places if place >= len(candidates)]
        unknown = places[: len(places) - len(known)]
        if not unknown or len(known) >= _ENOUGH or len(places) < needed:
            continue
        rate = (sum(known) + _PRIOR * fmean(guesses[place] for place in unknown)) / (len(known) + _PRIOR)
        if rate <= usual[context] or sum(known) + rate * len(unknown) < needed:
            continue
        # As in detection, the tries of one request share a vote, unless that request is the gap.
        requests = {runs[place].request for place in places}
        nats, votes = float(excess(rate, 1, usual[context])), len(places if group in requests else requests)
        if nats >= _SUSPICIOUS and votes * nats >= PROOF:
            to_proof = max((needed - sum(known)) / rate, _TO_PROVE / nats - len(known))
            suspects.append(_Suspect(to_proof, set(unknown), _ENOUGH - len(known)))
    return sorted(suspects, key=lambda each: each.to_proof)


def _is_suspected(gap: Gap) -> bool:
    is_inferred = gap.verdict_source is VerdictSource.INFERRED
    return gap.status is Status.MONITORING or (is_inferred and gap.status is Status.CONFIRMED)


def _guess(run: Run, usual: float) -> float:
    if run.probability is not None:
        return run.probability
    return (1 + usual) / 2 if run.inferred_failure else usual


def _order(run: Run) -> tuple[str, float, bool, str]:
    return run.context_hash, run.probability or 0.0, run.inferred_failure, run.request
