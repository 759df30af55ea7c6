"""Print the tables of docs/internals/quality.md."""

import argparse
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import mean
from types import ModuleType

from benchmarks.quality import product
from benchmarks.quality.peers import PEERS, Peer
from benchmarks.quality.streams import NARROW_MODEL, Corpus, load_referee
from openworld.flows.common.tuning import tuned_process

TUNING_SEEDS = (1, 2)  # the peers are tuned on these, per corpus
REPORT_SEEDS = (201, 202, 203, 204, 205)  # nothing was tuned on these
BROAD_TOPICS = {"clinc150": 20, "banking77": 12}

Scores = dict[str, float]


class Bench:
    def __init__(self, referee: ModuleType, seeds: Sequence[int]) -> None:
        self._referee = referee
        self._seeds = seeds

    def gaps(self, corpus: Corpus, background: float = 0.05) -> Scores:
        streams = (self._referee.gap_stream(corpus.rows, seed, background) for seed in self._seeds)
        return _mean(self._referee.score_gaps(stream, self._found(stream, corpus)) for stream in streams)

    def false_alarms(self, corpus: Corpus) -> float:
        streams = (self._referee.gap_stream(corpus.rows, seed, control=True) for seed in self._seeds)
        return mean(len(self._found(stream, corpus)) for stream in streams)

    def novelty(self, corpus: Corpus) -> Scores:
        def score(stream: list) -> Scores:
            outcomes = product.detect(stream, corpus.embedded).outcomes
            verdicts = {each.outcome.id: (each.novelty, each.result != "known") for each in outcomes}
            return self._referee.score_novelty(stream, verdicts)

        return _mean(score(self._referee.novelty_stream(corpus.rows, seed)) for seed in self._seeds)

    def peer(self, peer: Peer, corpus: Corpus) -> Scores:
        def f1_by_rate(setting: tuple[float, ...], seed: int) -> dict[float, float]:
            stream = self._referee.gap_stream(corpus.rows, seed)
            found = peer.gaps(stream, corpus.embedded.vectors, setting)
            return {rate: self._referee.score_gaps(stream, gaps)["f1"] for rate, gaps in found.items()}

        tried = {setting: _mean(f1_by_rate(setting, seed) for seed in TUNING_SEEDS) for setting in peer.grid}
        _, setting, rate = max(
            (f1, setting, rate) for setting, f1s in tried.items() for rate, f1 in f1s.items()
        )
        print(f"{peer.name} on {corpus.name}: setting {setting}, failure rate from {rate}", file=sys.stderr)

        def score(seed: int) -> Scores:
            stream, control = (
                self._referee.gap_stream(corpus.rows, seed, control=flag) for flag in (False, True)
            )
            found, alarms = (
                peer.gaps(each, corpus.embedded.vectors, setting)[rate] for each in (stream, control)
            )
            return self._referee.score_gaps(stream, found) | {"false_alarms": len(alarms)}

        return _mean(map(score, self._seeds))

    def _found(self, stream: list, corpus: Corpus) -> list[product.Found]:
        return product.confirmed_gaps(product.detect(stream, corpus.embedded))


def beside_peers(bench: Bench, corpora: Sequence[Corpus], *, ours: bool, theirs: bool) -> Iterator[str]:
    yield "| method | gap F1 | precision | recall | coverage | false alarms | delay, in failures |"
    yield "| --- | --- | --- | --- | --- | --- | --- |"
    shares = ("f1", "precision", "recall", "coverage")
    if ours:
        scores = [bench.gaps(corpus) | {"false_alarms": bench.false_alarms(corpus)} for corpus in corpora]
        yield _row("openworld", scores, shares, _cell(scores, "false_alarms", 1), _cell(scores, "delay", 0))
    for peer in PEERS if theirs else ():
        scores = [bench.peer(peer, corpus) for corpus in corpora]
        yield _row(peer.name, scores, shares, _cell(scores, "false_alarms", 1), "read at the end")


def harder(bench: Bench, corpora: Sequence[Corpus], one_off: str) -> Iterator[str]:
    yield "| stream | gap F1 | coverage | delay, in failures |"
    yield "| --- | --- | --- | --- |"
    variants = {
        "healthy topics fail 20% of the time": lambda c: bench.gaps(c, background=0.2),
        "20 / 12 broad topics": lambda c: bench.gaps(c.broadened(BROAD_TOPICS[c.name], keep=one_off)),
        NARROW_MODEL.model: lambda c: bench.gaps(Corpus(c.name, c.rows, NARROW_MODEL)),
    }
    for name, score in variants.items():
        scores = [score(corpus) for corpus in corpora]
        yield _row(str(name), scores, ("f1", "coverage"), _cell(scores, "delay", 0))


def novelty(bench: Bench, corpora: Sequence[Corpus]) -> Iterator[str]:
    yield "| | F1 | familiar requests called novel | AUROC |"
    yield "| --- | --- | --- | --- |"
    yield _row("novelty", [bench.novelty(corpus) for corpus in corpora], ("f1", "false_novel", "auroc"))


def _mean(rows: Iterable[dict]) -> dict:
    listed = list(rows)
    return {key: mean(row[key] for row in listed) for key in listed[0]}


def _cell(scores: Sequence[Scores], key: str, digits: int = 2) -> str:
    return " / ".join(f"{score[key]:.{digits}f}" for score in scores)


def _row(name: str, scores: Sequence[Scores], keys: Iterable[str], *more: str) -> str:
    return f"| {' | '.join([name, *(_cell(scores, key) for key in keys), *more])} |"


@tuned_process()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--referee", type=Path, required=True, help="the folder that holds referee.py")
    parser.add_argument(
        "--data", type=Path, required=True, help="the folder with clinc150.csv and banking77.csv"
    )
    parser.add_argument("--seeds", type=int, nargs="+", default=REPORT_SEEDS)
    parser.add_argument("--only", choices=["openworld", "peers"])
    args = parser.parse_args()

    referee = load_referee(args.referee)
    corpora = [Corpus(name, referee.read_corpus(args.data / f"{name}.csv")) for name in BROAD_TOPICS]
    bench = Bench(referee, args.seeds)
    tables = [beside_peers(bench, corpora, ours=args.only != "peers", theirs=args.only != "openworld")]
    if args.only != "peers":
        tables += [novelty(bench, corpora), harder(bench, corpora, referee.ONE_OFF)]
    for table in tables:
        for line in table:
            print(line, flush=True)
        print()


if __name__ == "__main__":
    main()
