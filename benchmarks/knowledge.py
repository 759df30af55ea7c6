"""Print how well a knowledge file carries fingerprints and dismissals: docs/internals/feature-quality.md."""

import argparse
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import Any

import msgspec

from benchmarks.quality.product import confirmed_gaps
from benchmarks.quality.streams import Corpus
from benchmarks.referee import planted
from openworld.flows.knowledge.bundle import gather
from openworld.flows.knowledge.file import read_bundle, write_bundle
from openworld.flows.store import open_store
from openworld.flows.system.tuning import tuned_process
from openworld.operators.context.detector import Detector
from openworld.operators.context.state import DetectorState
from openworld.schemas.commands import DismissGap, ImportKnowledge
from openworld.schemas.config import Config, StoreConfig
from openworld.schemas.knowledge import ContextKnowledge, Delivery
from openworld.schemas.outcome import Origin, Outcome
from openworld.schemas.update import Update
from openworld.schemas.work import Input, Work

CONTEXT = "benchmark"
SEEDS = (201, 202, 203, 204, 205)  # nothing was tuned on them
FAILURES = 10  # of a topic in a gap, from which the gap is about it


class Deployment:
    def __init__(self, origin: str, corpus: Corpus, imported: ContextKnowledge | None = None) -> None:
        self._origin = origin
        self._embedded = corpus.embedded
        self._detector = Detector(DetectorState(CONTEXT), Config())
        self._updates: list[Update] = []
        self._turn = 0
        if imported:
            payload = msgspec.msgpack.encode(Delivery(origin, imported))
            self._take(
                [self._work(ImportKnowledge(context_hash=CONTEXT, number=1, files="", payload=payload))]
            )

    def read(self, stream: Sequence[Any]) -> Update:
        def work(request: Any) -> Work:
            time, origin = request.time.timestamp(), Origin("stream", self._turn)
            fields = {"id": request.id, "text": request.text, "success": request.success}
            outcome = Outcome(**fields, time=time, context={}, context_hash=CONTEXT, origin=origin)
            background = self._embedded.background if request is stream[0] else None
            vector = self._embedded.vectors[request.row]
            return self._work(outcome, gist=request.text, vector=vector, background=background)

        return self._take(map(work, stream))

    def dismiss(self, gap_ids: Iterable[str]) -> None:
        commands = (
            DismissGap(context_hash=CONTEXT, number=n, gap_id=id_) for n, id_ in enumerate(gap_ids, 1)
        )
        self._take(map(self._work, commands))

    def export(self) -> ContextKnowledge:
        """It goes by way of a store and a file, as the commands' does."""
        with (
            TemporaryDirectory() as name,
            closing(open_store(StoreConfig(), Path(name), create=True)) as store,
        ):
            store.write(self._updates)
            with (path := Path(name, "knowledge.parquet")).open("wb") as file:
                write_bundle(gather(store, self._origin), file)
            return read_bundle(path).contexts[CONTEXT]

    def _work(self, item: Input, **fields: Any) -> Work:
        self._turn += 1
        return Work(self._turn, item, **fields)

    def _take(self, batch: Iterable[Work]) -> Update:
        update = self._detector.take(batch)
        assert update is not None
        self._updates.append(update)
        return update


def warm_start(corpus: Corpus, seed: int) -> list[float]:
    """Return the novelty F1 of the exporter, of a new deployment with its file, and of one without."""
    stream = planted.novelty_stream(corpus.rows, seed)
    probes = [request for request in stream if request.success is None]
    exporter = Deployment("exporter", corpus)
    exporter.read([request for request in stream if request.success])

    def f1(deployment: Deployment) -> float:
        outcomes = deployment.read(probes).outcomes
        verdicts = {each.outcome.id: (each.novelty, each.result != "known") for each in outcomes}
        return float(planted.score_novelty(probes, verdicts)["f1"])

    importer = Deployment("importer", corpus, exporter.export())
    return [f1(exporter), f1(importer), f1(Deployment("cold", corpus))]


def dismissals(corpus: Corpus, seed: int) -> Counter[tuple[bool, bool]]:
    """Dismiss half the gaps in one deployment, and count topics by (dismissed, quiet) in another.

    The two read alternate requests of one stream, so they share topics and no request.
    """
    stream = planted.gap_stream(corpus.rows, seed)
    labels = {request.id: request.label for request in stream if request.success is False}

    def alerted(update: Update) -> dict[str, set[str]]:
        """Return each confirmed gap's topics. Neighbouring topics may share a gap."""
        ids = (gap.id for gap in update.gaps if gap.confirmed_at)
        counts = (Counter(map(labels.get, each.outcome_ids)) for each in confirmed_gaps(update))
        topics = ({topic for topic, count in each.items() if topic and count >= FAILURES} for each in counts)
        return dict(zip(ids, topics, strict=True))

    exporter = Deployment("exporter", corpus)
    gaps = alerted(exporter.read(stream[::2]))
    chosen, blank = sorted(gaps)[::2], exporter.export()
    dismissed = set[str]().union(*(gaps[id_] for id_ in chosen))
    exporter.dismiss(chosen)
    without, loud = (
        set[str]().union(*alerted(Deployment("importer", corpus, content).read(stream[1::2])).values())
        for content in (blank, exporter.export())
    )
    return Counter((topic in dismissed, topic not in loud) for topic in without)


@tuned_process()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds clinc150.csv and banking77.csv")
    parser.add_argument("--seeds", type=int, nargs="+", default=SEEDS)
    options = parser.parse_args()
    print(
        "| corpus | exporter | importer | largest difference | no import | dismissed, quiet | others, quiet |"
    )
    print("| --- " * 7 + "|")
    for name in ("clinc150", "banking77"):
        corpus = Corpus(name, planted.read_corpus(options.data / f"{name}.csv"))
        runs = [warm_start(corpus, seed) for seed in options.seeds]
        exporter, importer, cold = map(mean, zip(*runs, strict=True))
        scores = exporter, importer, max(abs(run[0] - run[1]) for run in runs), cold
        topics = sum((dismissals(corpus, seed) for seed in options.seeds), Counter())
        shares = (
            f"{topics[each, True]} of {topics[each, True] + topics[each, False]}" for each in (True, False)
        )
        print(
            f"| {name} |",
            *(f"{score:.3f} |" for score in scores),
            *(f"{share} |" for share in shares),
            flush=True,
        )


if __name__ == "__main__":
    main()
