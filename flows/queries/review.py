"""The review: a queue of runs to judge, and the failure rate that the answers give."""

import time
from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence
from itertools import accumulate, groupby

import numpy as np
from numpy.random import default_rng

from openworld.flows.store import Key, Reader, Store, StoredOutcome
from openworld.flows.store.read.samples import BriefRun, Question
from openworld.operators.learning.estimate import Answer, Census, estimate
from openworld.operators.learning.review import Run, draw
from openworld.schemas.advice import FailureRate
from openworld.schemas.config import Config

BATCH = 10  # runs drawn at once. The next draw learns from their answers
_CONSIDERED = 2_000  # runs with a verdict, and as many without. More finds a rarer suspect, and takes longer


def to_review(store: Store, config: Config, count: int, besides: Collection[Key] = ()) -> list[Key]:
    """Return the next runs to judge. Each stays in the queue until it has a verdict."""
    rng, now = default_rng(), time.time()
    with store.reading() as reader:
        recent = _recent_runs(reader, config)
        waiting = [run.key for _, run in _asked(recent) if run.failed is None and run.key not in besides]
        pool = [run for run in recent if run.failed is None and not run.question]
        if len(waiting) >= count or not pool:
            return waiting[:count]
        candidates = _sample(pool, rng)
        judged = _sample([run for run in recent if run.failed is not None], rng)
        described = list(_described(reader, candidates)), list(_described(reader, judged))
        draws = draw(*described, count - len(waiting), config.response.surface_threshold, rng)
    questions = {
        candidates[each.place].key: Question(now, place, len(pool), each.preference, each.excess)
        for place, each in enumerate(draws)
    }
    store.ask(questions)
    return [*waiting, *questions]


def runs_to_review(
    store: Store, config: Config, count: int, besides: Collection[Key] = ()
) -> list[StoredOutcome]:
    keys = to_review(store, config, count, besides)
    with store.reading() as reader:
        return reader.finder.at(keys)


def estimated_failure_rate(reader: Reader, config: Config) -> FailureRate | None:
    """Only the runs that the review asked about speak for those with no verdict."""
    if not reader.samples.has_questions():
        return None
    recent = _recent_runs(reader, config)
    asked = _asked(recent)
    while asked and asked[-1][1].failed is None:  # nobody has come to these yet, so none was passed over
        asked.pop()
    if not asked:
        return None
    last = asked[-1][0].asked_at
    # A run that came early could have been drawn more often than one that came late.
    times = [question.asked_at for question, _ in asked]
    chances = list(accumulate(1 / question.pool for question, _ in asked[::-1]))[::-1]

    def weight(question: Question, run: BriefRun) -> float:
        return 1 / (question.preference * chances[bisect_left(times, min(run.arrival, question.asked_at))])

    unjudged = [run for run in recent if run.failed is None]
    return estimate(
        [Answer(run.failed, weight(question, run), question.excess) for question, run in asked],
        Census(
            runs=len(recent),
            failures=sum(run.failed is True for run in recent),
            unjudged=len(unjudged),
            unreached=sum(run.arrival > last for run in unjudged),
        ),
    )


def _recent_runs(reader: Reader, config: Config) -> list[BriefRun]:
    most = config.limits.unscored_outcomes
    return [run for context in reader.contexts() for run in reader.samples.recent(context, most)]


def _asked(runs: Sequence[BriefRun]) -> list[tuple[Question, BriefRun]]:
    return sorted(((run.question, run) for run in runs if run.question), key=lambda each: each[0])


def _sample(runs: Sequence[BriefRun], rng: np.random.Generator) -> list[BriefRun]:
    return [runs[place] for place in np.sort(rng.permutation(len(runs))[:_CONSIDERED])]


def _described(reader: Reader, runs: Sequence[BriefRun]) -> Iterator[Run]:
    for context_hash, here in groupby(runs, lambda run: run.key.context_hash):
        by_number = {run.key.number: run for run in here}
        gaps = {gap.id: gap for gap in reader.gaps(context_hash=context_hash)}
        for number, record in reader.finder.records(context_hash, by_number).items():
            run = by_number[number]
            model = reader.probabilities.model(context_hash) if run.failed is None else None
            probability = model.probability(record.outcome) if model else None
            yield Run.of(record.outcome, gaps.get(run.gap_id or ""), run.failed, probability)
