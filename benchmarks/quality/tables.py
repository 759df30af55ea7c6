"""The tables of docs/internals/quality.md. A figure is the mean over the seeds ± the standard deviation."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from statistics import mean, pstdev

from benchmarks.quality.measures import INTENTS, Measures, Scores
from benchmarks.quality.peers import PEERS, tuned_scorer
from benchmarks.quality.references import k_means_and_regression
from benchmarks.quality.streams import NARROW_MODEL, Corpus

RESULTS = ("mmlu", "bbh", "mmlupro", "agentdojo")
_REAL = ("gaps", "base", "worst_10", "worst_20", "separation", "overstated", "regressions")
_RISK = ("risk_auroc", "risk_error")
_PLANTED = ("f1", "precision", "recall", "coverage", "delay")

Rows = dict[str, Callable[[int], Scores]]


def real(measures: Measures, seeds: Sequence[int]) -> Iterator[str]:
    rows: Rows = {}
    for name in RESULTS:
        rows[f"{name}: openworld"] = weak = partial(measures.weak, measures.corpus(name))
        rows[f"{name}: batch"] = partial(weak, method=k_means_and_regression)
    return _table(rows, (*_REAL, *_RISK), seeds, digits=3)


def shuffled(measures: Measures, seeds: Sequence[int]) -> Iterator[str]:
    return _table(_each(measures, RESULTS, shuffled=measures.shuffled), ("false_alarms",), seeds)


def planted(measures: Measures, seeds: Sequence[int]) -> Iterator[str]:
    return _table(_each(measures, INTENTS, topics=measures.gaps, faults=measures.faults), _PLANTED, seeds)


def controls(measures: Measures, seeds: Sequence[int]) -> Iterator[str]:
    rows = _each(measures, INTENTS, topics=measures.control, faults=measures.faults_control)
    return _table(rows, ("false_alarms",), seeds)


def busy(measures: Measures, seeds: Sequence[int]) -> Iterator[str]:
    return _table(_each(measures, ["clinc150"], busy=measures.busy), _PLANTED, seeds)


def harder(measures: Measures, seeds: Sequence[int]) -> Iterator[str]:
    rows: Rows = {}
    for name, topics in INTENTS.items():
        corpus = measures.corpus(name)
        gaps = partial(measures.gaps, corpus)
        rows[f"{name}: one error on every failure"] = partial(gaps, error="the run failed")
        rows[f"{name}: healthy topics fail 20%"] = partial(gaps, background=0.2)
        rows[f"{name}: {topics} broad topics"] = partial(measures.broad, corpus)
    return _table(rows, _PLANTED, seeds)


def model(measures: Measures, seeds: Sequence[int]) -> Iterator[str]:
    def gaps(corpus: Corpus, seed: int) -> Scores:
        return measures.gaps(Corpus(corpus.name, corpus.rows, NARROW_MODEL), seed)

    return _table(_each(measures, INTENTS, **{str(NARROW_MODEL.model): gaps}), _PLANTED, seeds)


def novelty(measures: Measures, seeds: Sequence[int]) -> Iterator[str]:
    rows = _each(measures, (*INTENTS, "mmlupro"), novelty=measures.novelty)
    return _table(rows, ("f1", "false_novel", "auroc"), seeds)


def peers(measures: Measures, seeds: Sequence[int]) -> Iterator[str]:
    rows: Rows = {
        f"{name}: {peer.name}": tuned_scorer(peer, measures.corpus(name))
        for name in INTENTS
        for peer in PEERS
    }
    return _table(rows, ("f1", "precision", "recall", "coverage", "false_alarms"), seeds)


def _each(measures: Measures, corpora: Sequence[str] | dict, **kinds: Callable[..., Scores]) -> Rows:
    return {
        f"{name}: {kind}": partial(measure, measures.corpus(name))
        for kind, measure in kinds.items()
        for name in corpora
    }


def _table(rows: Rows, keys: Sequence[str], seeds: Sequence[int], digits: int = 2) -> Iterator[str]:
    yield f"| | {' | '.join(keys)} |"
    yield "| --- " * (len(keys) + 1) + "|"
    for name, score in rows.items():
        scores = [score(seed) for seed in seeds]
        columns = ([each[key] for each in scores] for key in keys)
        yield f"| {name} | {' | '.join(_figure(column, digits) for column in columns)} |"


def _figure(values: Sequence[float], digits: int) -> str:
    middle = mean(values)
    return "never" if middle == float("inf") else f"{middle:.{digits}f} ± {pstdev(values):.{digits}f}"
