"""`python -m benchmarks.speed.peers NAME FILE` prints how many records a peer took, and its CPU seconds.

All but the bare flow are timed warm and from memory, with no parsing, recovery or store.
"""

import json
import sys
import time
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path
from typing import Any

from openworld.flows.system.tuning import tuned_process

TEXTS = 4_000
BATCH = 64
# The clusterers slow down with every point, so stopping them early favours them.
POINTS = 5_000
CLUSTERING_SECONDS = 10


def sentence_transformers(path: Path) -> tuple[int, float]:
    import torch
    from sentence_transformers import SentenceTransformer

    torch.set_num_threads(1)
    model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
    texts = _column(path, "text", TEXTS)
    model.encode(texts[:BATCH])
    start = time.process_time()
    model.encode(texts, batch_size=BATCH)  # one call, so that it sorts them all by length
    return len(texts), time.process_time() - start


def dbstream(path: Path) -> tuple[int, float]:
    from river.cluster import DBSTREAM

    # At its own fading it keeps fewer than ten clusters of this traffic, and so does not do the job.
    model = DBSTREAM(clustering_threshold=1.0, fading_factor=0.0005, cleanup_interval=500)

    def take(point: dict[int, float]) -> None:
        model.learn_one(point)
        model.predict_one(point)

    return _time(take, [dict(enumerate(vector)) for vector in _column(path, "embedding", POINTS)])


def incdbscan(path: Path) -> tuple[int, float]:
    import numpy as np
    from incdbscan import IncrementalDBSCAN

    model = IncrementalDBSCAN(eps=0.3, min_pts=5, metric="cosine")

    def take(point: np.ndarray) -> None:
        model.insert(point)
        model.get_cluster_labels(point)

    return _time(take, np.array(_column(path, "embedding", POINTS))[:, None])


def bare_flow(path: Path) -> tuple[int, float]:
    """Parse and key each line in Bytewax. This one is a whole process."""
    import bytewax.operators as op
    import msgspec
    from bytewax.connectors.files import FileSource
    from bytewax.dataflow import Dataflow
    from bytewax.testing import TestingSink, run_main

    flow, counts = Dataflow("bare"), []
    records = op.map("parse", op.input("read", flow, FileSource(path)), msgspec.json.decode)
    keyed = op.key_on("key", records, lambda record: record["context"]["tenant"])
    op.output("drop", op.flat_map_batch("count", keyed, lambda batch: [len(batch)]), TestingSink(counts))
    run_main(flow)
    return sum(counts), time.process_time()


def _column(path: Path, name: str, most: int) -> list[Any]:
    with path.open("rb") as file:
        return [json.loads(line)[name] for line in islice(file, most)]


def _time(take: Callable[[Any], None], points: Iterable[Any]) -> tuple[int, float]:
    count, start = 0, time.process_time()
    for point in points:
        take(point)
        count += 1
        if time.process_time() - start > CLUSTERING_SECONDS:
            break
    return count, time.process_time() - start


if __name__ == "__main__":
    peers = {peer.__name__: peer for peer in (sentence_transformers, dbstream, incdbscan, bare_flow)}
    with tuned_process():
        print(json.dumps(peers[sys.argv[1]](Path(sys.argv[2]))))
