"""Find what the agent does in runs that fail and not in those that work: a beam search for short rules."""

from collections.abc import Collection, Iterator, Sequence
from math import inf, log
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from openworld.operators.behaviors.words import calls_in, in_order, is_plain_call
from openworld.operators.search import evidence
from openworld.operators.search.columns import Columns, Sort, columns_of
from openworld.operators.search.faults import MOST, is_sharper
from openworld.operators.search.rule import Rule, Terms, Topic
from openworld.operators.search.runs import Finding, Runs
from openworld.operators.window.window import Mask, Rows
from openworld.schemas.behavior import Condition, Trait
from openworld.schemas.gap import CauseKind

MAX_TERMS = 3
BEAM = 10  # rules of each length and sort that are extended
TRIED = 3  # rules of each sort that are put to the full test
FULL_PENALTY = 5000  # runs at which the penalty is in full. Fewer have been searched less often
PRIOR = 2.0  # runs' worth by which a request's own failure rate is drawn towards that of all requests


class _Candidate(NamedTuple):
    score: float
    terms: tuple[int, ...]
    sort: int


class Behaviors:
    """One search's table of terms. `topics` may be terms too."""

    def __init__(self, runs: Runs, topics: Sequence[Finding]) -> None:
        self._rows = np.flatnonzero(runs.open)
        regions = [each.rule.topic for each in topics if each.rule.topic]
        has_measures = runs.window.behaviors.state.names and not runs.by_count
        self._columns = columns_of(runs, self._rows, regions) if has_measures else None

    def best(
        self, runs: Runs, taken: Collection[Terms], topics: Sequence[Finding], found: int
    ) -> Finding | None:
        """Return the proven rule that explains most, or one that marks the same runs and says more."""
        if self._columns is None:
            return None
        difficulty = _difficulty(runs)
        looks = log(len(self._rows) / FULL_PENALTY) / 2
        tested = [
            _test(runs, rule, float(self._columns.penalties[list(each.terms)].sum()) + looks, difficulty)
            for each in _shortlist(_beam(self._columns, runs, self._rows, difficulty))
            if (rule := self._rule(runs, each.terms))
            and rule.terms not in taken
            and not _is_a_tool(runs, rule)
        ]
        ranked = sorted((each for each in tested if each.score > 0), key=lambda each: -each.score)
        enough = [each for each in ranked if runs.are_enough(each.rows)]
        ranked = [each for each in enough if not _is_topic(runs, each, topics)]
        if not (ranked and runs.proves(best := ranked[0], found)):
            if len(ranked) == len(enough):
                return None
            # Rules that only mark failing topics have filled the shortlist, so look beside those topics.
            beside = runs.without(np.concatenate([topic.rows for topic in topics]))
            other = self.best(beside, taken, (), found)
            if other and Sort.of(*other.rule.conditions) is Sort.SYMPTOM:  # judge it by all of its runs
                everywhere = other._replace(rows=np.flatnonzero(other.rule.matches(runs.window) & runs.open))
                return None if _is_topic(runs, everywhere, topics) else other
            return other
        wanted = [Sort.ARGUMENT] if _follows_an_error(runs, best) else [Sort.ACTION, Sort.ARGUMENT]
        better = (each for each in ranked if Sort.of(*each.rule.conditions) in wanted)
        return next((each for each in better if _share(runs, best, each) > 0.5), best)

    def _rule(self, runs: Runs, numbers: Sequence[int]) -> Rule | None:
        """Return none for terms that are no behaviour."""
        assert self._columns
        terms = [self._columns.terms[number] for number in numbers]
        conditions = in_order([term for term in terms if isinstance(term, Condition)])
        topics = [term for term in terms if isinstance(term, Topic)]
        if not conditions or len(topics) > 1:
            return None
        facts = tuple(sorted(term for term in terms if isinstance(term, tuple)))
        rule = _refined(runs, Rule(conditions=conditions, facts=facts, within=next(iter(topics), None)))
        return _simplified(runs, rule)


def explains_better(runs: Runs, behavior: Finding, fault: Finding) -> bool:
    """A behaviour that follows an error is only a reaction, unless it is an argument that caused it."""
    if _follows_an_error(runs, behavior):
        if not behavior.rule.names_an_argument:  # even beside another fault, as its error may come next
            return False
        if _share(runs, behavior, fault) >= MOST:
            return _share(runs, fault, behavior) > 0.5
    # Several faults together may outscore each, under a vague rule such as that the run is long.
    is_vague = Sort.of(*behavior.rule.conditions) is Sort.SYMPTOM
    return not is_vague and behavior.rule.rate > fault.rule.rate and behavior.score > fault.score


def _beam(columns: Columns, runs: Runs, rows: Rows, difficulty: np.ndarray) -> Iterator[_Candidate]:
    from scipy.sparse import csr_array

    weights = (
        np.array([np.ones(len(rows)), runs.failed[rows], difficulty[rows]], np.float32) * runs.open[rows]
    )
    whole, enough = weights.sum(axis=1), runs.config.response.surface_threshold
    beam = [_Candidate(0.0, (), Sort.ACTION)]
    for _ in range(MAX_TERMS):
        inside = [
            np.flatnonzero(columns.mask(each.terms)) if each.terms else np.arange(len(rows)) for each in beam
        ]
        places, ends = np.concatenate(inside), np.cumsum([0, *map(len, inside)])
        size, failures, expected = (
            (csr_array((each[places], places, ends), (len(beam), len(rows))) @ columns.matrix).toarray()
            for each in weights
        )
        parents, terms = np.nonzero(failures >= enough)
        size, failures, expected = (each[parents, terms].astype(float) for each in (size, failures, expected))
        others = np.maximum(whole[0] - size, 1)
        harder = np.maximum(expected / size - (whole[2] - expected) / others, 0)
        usual = np.minimum((whole[1] - failures) / others + harder, 1)
        paid = np.array([columns.penalties[list(each.terms)].sum() for each in beam])
        gains = evidence.difference(failures, size, usual * others, others)
        scores = gains - paid[parents] - columns.penalties[terms]
        narrows = size < np.array([weights[0, each].sum() for each in inside])[parents]
        sorts = np.maximum(np.array([each.sort for each in beam])[parents], columns.sorts[terms])

        children: dict[tuple[float, float, int], _Candidate] = {}
        for eligible in (narrows & (sorts == sort) for sort in Sort):
            ranked = np.flatnonzero(eligible)[np.argsort(-scores[eligible], kind="stable")]
            room = len(children) + BEAM
            for at in ranked[: 4 * BEAM].tolist():
                if len(children) < room:  # rules with the same counts nearly always select the same runs
                    child = _Candidate(scores[at], (*beam[parents[at]].terms, int(terms[at])), sorts[at])
                    children.setdefault((size[at], failures[at], sorts[at]), child)
        if not (beam := list(children.values())):
            return
        yield from beam


def _shortlist(candidates: Iterator[_Candidate]) -> list[_Candidate]:
    ranked = sorted((each for each in candidates if each.score > 0), key=lambda each: -each.score)
    return [each for sort in Sort for each in [c for c in ranked if c.sort == sort][:TRIED]]


def _difficulty(runs: Runs) -> np.ndarray:
    """Return each open run's chance of failure, by the other runs of the same request."""
    request, failed = runs.window.request, runs.failed & runs.open
    failures, tries = np.bincount(request, failed)[request], np.bincount(request, runs.open)[request]
    usual = failed.sum() / max(runs.open.sum(), 1)
    return np.asarray((failures - failed + PRIOR * usual) / (tries - runs.open + PRIOR))


def _test(runs: Runs, rule: Rule, penalty: float, difficulty: np.ndarray) -> Finding:
    """Its runs must fail more than their requests do anyway."""
    inside = rule.matches(runs.window) & runs.open
    own, other = (float(difficulty @ rows) / max(rows.sum(), 1) for rows in (inside, runs.open & ~inside))
    odds = max(own * (1 - other) / max(other * (1 - own), 1e-9), 1)
    return runs.test(rule, np.flatnonzero(inside), penalty, odds=float(odds))


def _refined(runs: Runs, rule: Rule) -> Rule:
    """Move the cut of each number to where it shows most, and then to the roundest number that is as good."""
    for at, each in enumerate(rule.conditions):
        if each.trait not in (Trait.SIZE, Trait.LENGTH) or each.negated:
            continue
        unbounded = _with(rule, at, replace(each, above=-np.inf))
        rows = np.flatnonzero(unbounded.matches(runs.window) & runs.open)
        values, place = np.unique(runs.window.behaviors.column(each.measure)[rows], return_inverse=True)
        if len(values) < 2:
            continue
        size, failures = (np.cumsum(np.bincount(place, w)[::-1])[::-1] for w in (None, runs.failed[rows]))
        rest = (runs.failed & runs.open).sum() - failures, runs.open.sum() - size
        first = int(evidence.difference(failures, size, *rest)[1:].argmax()) + 1
        rule = _with(rule, at, replace(each, above=_roundest(float(values[first - 1]), float(values[first]))))
    return rule


def _simplified(runs: Runs, rule: Rule) -> Rule:
    """Leave out how a tool is called, or that another is not, where that adds next to nothing."""

    def gain(each: Rule) -> float:
        inside = each.matches(runs.window) & runs.open
        rest = runs.open & ~inside
        counts = (inside & runs.failed, inside, rest & runs.failed, rest)
        return float(evidence.difference(*map(np.count_nonzero, counts)))

    for each in rule.conditions:
        others, calls = [other for other in rule.conditions if other != each], calls_in(each)
        choices = [dict.fromkeys([*others, *some]) for some in (calls[:1], calls[1:], calls) if some]
        choices += [dict.fromkeys(others)] if each.negated and others else []
        simpler = (replace(rule, conditions=in_order(list(choice))) for choice in choices)
        least = gain(rule) - evidence.PROOF if choices else inf
        rule = next((one for one in simpler if len(one.terms) <= MAX_TERMS and gain(one) > least), rule)
    return rule


def _is_a_tool(runs: Runs, rule: Rule) -> bool:
    """That a tool is called is a gap of its own kind."""
    is_call = len(rule.terms) == 1 and not rule.within and is_plain_call(rule.conditions[0])
    return is_call and len(runs.window.rows_with((CauseKind.TOOL, rule.conditions[0].tool))) > 0


def _with(rule: Rule, at: int, condition: Condition) -> Rule:
    return replace(rule, conditions=(*rule.conditions[:at], condition, *rule.conditions[at + 1 :]))


def _roundest(low: float, below: float) -> float:
    rounded = (round(near, digits) for digits in range(-8, 8) for near in (low, (low + below) / 2))
    return next((each for each in rounded if np.float32(low) <= np.float32(each) < np.float32(below)), low)


def _is_topic(runs: Runs, behavior: Finding, topics: Sequence[Finding]) -> bool:
    """Say whether it is only what the agent does on some topics that fail."""
    if not topics:
        return False
    holding: Mask = np.isin(behavior.rows, np.concatenate([topic.rows for topic in topics]))
    share = float(holding[runs.failed[behavior.rows]].mean())
    if Sort.of(*behavior.rule.conditions) is Sort.SYMPTOM:  # it has no fix, so a topic says more
        return share > 0.5
    nearest = max(topics, key=lambda topic: _share(runs, behavior, topic))
    return share >= MOST and not is_sharper(runs, behavior, nearest)


def _follows_an_error(runs: Runs, finding: Finding) -> bool:
    failures = runs.window.members(runs.failures(finding.rows))
    return bool(np.mean([member.met_an_error for member in failures]) >= MOST)


def _share(runs: Runs, one: Finding, other: Finding) -> float:
    """Return the share of one's failures that the other has too."""
    return float(np.isin(runs.failures(one.rows), other.rows).mean())
