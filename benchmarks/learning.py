"""How well a few verdicts go: `python -m benchmarks.learning RUNS.jsonl.gz [unseen] [rate] [gap]`.

Each line of the file has `task`, `success` and `messages`. The product never sees the task.
"""

import argparse
import gzip
import json
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from statistics import fmean, median
from typing import Any
from unittest.mock import patch

import numpy as np
from scipy.stats import rankdata

from openworld.flows.runtime.in_memory import run_in_memory
from openworld.operators.context.detector import Detector
from openworld.operators.context.state import DetectorState
from openworld.operators.facts.fact import facts_of
from openworld.operators.learning import failures, features, review
from openworld.operators.learning.estimate import Answer, Census, estimate
from openworld.operators.learning.failures import FailureModel
from openworld.operators.search.evidence import wilson
from openworld.schemas.commands import ScoreOutcome
from openworld.schemas.config import Config
from openworld.schemas.gap import Gap, Status
from openworld.schemas.outcome import Outcome
from openworld.schemas.records import SampleEnd
from openworld.schemas.signals import VerdictSource
from openworld.schemas.update import Group, Update
from openworld.schemas.vector import from_coarse, unit
from openworld.schemas.work import Input, Work

BATCH = 10  # runs that a review draws at once
MOST = 400  # reviews in a search for the first gap


class Log:
    """A log's runs as the product reads them, with their verdicts held back."""

    def __init__(self, path: Path) -> None:
        with gzip.open(path, "rt", encoding="utf-8") as file:
            rows = [json.loads(line) for line in file]
        self.tasks = np.array([row.pop("task") for row in rows])
        self.failed = np.array([not row.pop("success") for row in rows])
        self.lengths = np.array([len(row["messages"]) for row in rows])
        updates: list[Update] = []
        run_in_memory([row | {"id": str(n)} for n, row in enumerate(rows)], Config(), None, updates.extend)
        read = sorted((each for u in updates for each in u.outcomes), key=lambda each: int(each.outcome.id))
        self.runs = [each.outcome for each in read]
        self.vectors = unit(from_coarse([each.direction or b"" for each in read]))

    def model(self, places: Sequence[int]) -> FailureModel | None:
        return FailureModel.learn((self.runs[n], bool(self.failed[n])) for n in places)


class Detection:
    """The log in a context's detector, which takes verdicts as they are given."""

    def __init__(self, log: Log) -> None:
        self._log, self._turn = log, 0
        self._gaps: dict[str, Gap] = {}
        self._gap_ids: dict[int, str | None] = {}
        context = log.runs[0].context_hash
        self._detector = Detector(DetectorState(context), Config())
        self._take([*log.runs, SampleEnd(context)])

    def score(self, place: int) -> None:
        run = self._log.runs[place]
        about: dict[str, Any] = {"context_hash": run.context_hash, "number": self._turn, "time": run.time}
        self._take([ScoreOutcome(outcome_number=place + 1, success=not self._log.failed[place], **about)])

    def gap_of(self, place: int) -> Gap | None:
        return self._gaps.get(self._gap_ids.get(place + 1) or "")

    def confirmed(self) -> Iterator[float]:
        """Yield the true failure rate of each gap that given verdicts have confirmed."""
        for gap in self._gaps.values():
            if gap.status is Status.CONFIRMED and gap.verdict_source is VerdictSource.GIVEN:
                yield self._log.failed[[n - 1 for n, id_ in self._gap_ids.items() if id_ == gap.id]].mean()

    def _take(self, items: Sequence[Input]) -> None:
        works = [
            Work(self._turn + n, item, item.text, self._log.vectors[int(item.id)])
            if isinstance(item, Outcome)
            else Work(self._turn + n, item)
            for n, item in enumerate(items, 1)
        ]
        self._turn += len(items)
        update = self._detector.take(works)
        assert update
        self._gaps = {k: v for k, v in self._gaps.items() if k not in update.removed}
        self._gaps |= {gap.id: gap for gap in update.gaps}
        self._gap_ids |= {m.outcome_number: m.group_id for m in update.memberships if m.group is Group.GAP}


def reviews(log: Log, detection: Detection, seed: int) -> Iterator[tuple[int, Answer]]:
    """Yield the runs that a review asks about, and their answers."""
    rng, judged = np.random.default_rng(seed), dict[int, bool]()
    while left := [n for n in range(len(log.runs)) if n not in judged]:
        model = log.model(list(judged))
        runs = [
            review.Run.of(run, detection.gap_of(n), judged.get(n), model and model.probability(run))
            for n, run in enumerate(log.runs)
        ]
        for each in review.draw([runs[n] for n in left], [runs[n] for n in judged], BATCH, 10, rng):
            place = left[each.place]
            judged[place] = bool(log.failed[place])
            detection.score(place)
            yield place, Answer(judged[place], 1 / each.preference, each.excess)


def unseen(log: Log, seeds: int) -> dict[str, float]:
    """Learn from half of the runs, or the runs of half of the tasks, and rank the others."""
    results = []
    for seed in range(seeds):
        rng, result = np.random.default_rng(seed), {}
        tasks = rng.permutation(np.unique(log.tasks))
        halves = {
            "": rng.permutation(len(log.runs)) < len(log.runs) // 2,
            " on other tasks": np.isin(log.tasks, tasks[: len(tasks) // 2]),
        }
        for name, known in halves.items():
            model, failed = log.model(np.flatnonzero(known).tolist()), log.failed[~known]
            assert model
            chances = np.array([model.probability(log.runs[n]) for n in np.flatnonzero(~known)])
            bands = np.array_split((chances - failed)[np.argsort(chances, kind="stable")], 5)
            result |= {
                f"AUROC{name}": _auroc(chances, failed),
                f"AUROC of length{name}": _auroc(log.lengths[~known], failed),
                f"calibration error{name}": sum(abs(band.sum()) for band in bands) / len(failed),
                f"beats the overall rate{name}": model.beats_overall_rate,
            }
        results.append(result)
    return {name: fmean(each[name] for each in results) for name in results[0]}


def rate(log: Log, seeds: int, counts: Sequence[int] = (60,)) -> dict[str, float]:
    """Review from no verdicts, and compare the interval with that of as many runs picked at random."""
    total, truth, results = len(log.runs), log.failed.mean(), []
    for seed in range(seeds):
        answers, result = [], {}
        for count, (_, answer) in zip(range(1, max(counts) + 1), reviews(log, Detection(log), seed)):  # noqa: B905
            answers.append(answer)
            if count in counts:
                found = estimate(
                    answers, Census(total, sum(a.failed or 0 for a in answers), total - count, 0)
                )
                assert found
                low, high = wilson(truth * (size := count * total / (total - count)), size)
                result |= {
                    f"holds the true rate after {count}": found.low <= truth <= found.high,
                    f"bias after {count}": found.rate - truth,
                    f"reviews against random after {count}": ((found.high - found.low) / (high - low)) ** 2,
                }
        results.append(result)
    return {name: fmean(each[name] for each in results) for name in results[0]}


def gap(log: Log, seeds: int) -> dict[str, float]:
    """Count the reviews until a gap is confirmed whose runs, all verdicts known, fail 15 points more."""

    def first(detection: Detection, steps: Iterator[object]) -> tuple[int, bool]:
        false = False
        for count, _ in zip(range(1, MOST + 1), steps):  # noqa: B905
            rates = list(detection.confirmed())
            false |= any(each < log.failed.mean() + 0.15 for each in rates)
            if any(each >= log.failed.mean() + 0.15 for each in rates):
                return count, false
        return MOST, false

    chosen, at_random = [], []
    for seed in range(seeds):
        one, other, order = (
            Detection(log),
            Detection(log),
            np.random.default_rng(seed).permutation(len(log.runs)),
        )
        chosen.append(first(one, reviews(log, one, seed)))
        at_random.append(first(other, map(other.score, order.tolist())))
    return {
        f"{figure} {name}": value
        for name, found in {"by review": chosen, "at random": at_random}.items()
        for figure, value in {
            "mean": fmean(count for count, _ in found),
            "median": median(count for count, _ in found),
            "trials with a false gap": sum(false for _, false in found),
        }.items()
    }


def _auroc(scores: np.ndarray, failed: np.ndarray) -> float:
    return float((rankdata(scores)[failed].mean() - (failed.sum() + 1) / 2) / (~failed).sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path)
    parser.add_argument("measures", nargs="+", choices=["unseen", "rate", "gap"])
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--reviews", type=int, nargs="+", default=[60], help="for rate")
    parser.add_argument("--shuffled", action="store_true", help="deal the verdicts out at random")
    args = parser.parse_args()
    log = Log(args.runs)
    if args.shuffled:
        np.random.default_rng(0).shuffle(log.failed)
    by_id = {run.id: run for run in log.runs}
    features_of = cache(lambda id_: features.features_of(by_id[id_]))
    facts = cache(lambda id_: facts_of(by_id[id_]))
    with (  # each run is read once, which changes no result
        patch.object(failures, "features_of", lambda run: features_of(run.id)),
        patch.object(review, "facts_of", lambda run: facts(run.id)),
    ):
        for measure in args.measures:
            if measure == "rate":
                results = rate(log, args.seeds, args.reviews)
            else:
                results = {"unseen": unseen, "gap": gap}[measure](log, args.seeds)
            print(json.dumps({name: round(value, 3) for name, value in results.items()}))


if __name__ == "__main__":
    main()
