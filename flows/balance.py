"""Shares out the embedding of a cluster, so that its processes are equally busy.

A context's hash fixes which process detects for it, so some have more to do than others. Any process can
embed. Each keeps its own contexts' texts if it has the time, because sending one costs time too.
"""

import _imp
import random
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, count
from typing import NoReturn

import bytewax.operators as op
import numpy as np
from bytewax.dataflow import Stream

from openworld.schemas.outcome import Outcome
from openworld.schemas.work import Work

# A process's load: the texts of its own contexts, and its seconds of embedding and of other work.
_TEXTS, _EMBEDDING, _OTHER = range(3)
_REPORT_SECONDS = 0.2
_MEMORY_SECONDS = 20  # of the cluster's work. Less follows a change sooner, and more smooths out bursts
_ENOUGH_TEXTS = 1_000  # before that, loading the model is much of what was measured


class Balance:
    def __init__(self, process_id: int, size: int) -> None:
        self._id = process_id
        self._keys = [worker_key(worker, size) for worker in range(size)]
        self.report: Callable[[int, list[float]], None] = lambda *_: None  # calls the others' `add_load`
        self._loads = np.zeros((size, 3))
        self._unreported, self._reported_at = [0.0] * 3, 0.0

    def embed(self, up: Stream[Work], embed_batch: Callable[[list[Work]], list[Work]]) -> Stream[Work]:
        """Add the steps that embed each item in one of the processes."""
        if len(self._keys) == 1:
            return op.flat_map_batch("embed", up, embed_batch)
        timed = self.timing(_EMBEDDING)(embed_batch)
        shared = op.flat_map_batch("share", up, self._share)
        return op.key_rm("embed_unkey", op.stateful_batch("embed", shared, lambda _: _Embedding(timed)))

    def add_load(self, process_id: int, load: list[float]) -> None:
        loads = self._loads * np.exp(-(load[_EMBEDDING] + load[_OTHER]) / _MEMORY_SECONDS)
        loads[process_id] += load
        self._loads = loads

    def shares(self) -> list[float]:
        """Return the part of this process's texts that each process should embed."""
        texts, embedding, other = self._loads.T
        if texts.sum() < _ENOUGH_TEXTS or not embedding.any():
            return [1 / len(texts)] * len(texts)
        own_embedding = embedding.sum() * texts / texts.sum()
        excess = other + own_embedding - np.mean(other + own_embedding)
        shares, spare = np.zeros(len(texts)), np.maximum(-excess, 0)
        if excess[self._id] > 0 and texts[self._id] and spare.any():
            shares = spare / spare.sum() * min(1, excess[self._id] / own_embedding[self._id])
        shares[self._id] = max(0, 1 - shares.sum())
        return shares.tolist()

    def _share(self, batch: list[Work]) -> Iterable[tuple[str, list[Work]]]:
        """Consecutive items go to one process, so that few contexts have to wait for another."""
        places = iter(sorted(random.choices(self._keys, self.shares(), k=len(batch))))
        by_key = defaultdict(list)
        for work in batch:
            place, is_text = next(places), isinstance(work.item, Outcome) and not work.item.embedding
            by_key[place if is_text else self._keys[self._id]].append(work)
            self._unreported[_TEXTS] += is_text
        return by_key.items()

    @contextmanager
    def timing(self, kind: int = _OTHER) -> Iterator[None]:
        """Count the time of a block, or of a function, as this process's work."""
        began = time.monotonic()
        yield
        now = time.monotonic()
        self._unreported[kind] += now - began
        if now - self._reported_at > _REPORT_SECONDS:
            load, self._unreported, self._reported_at = self._unreported, [0.0] * 3, now
            self.add_load(self._id, load)
            self.report(self._id, load)


def worker_key(worker: int, size: int) -> str:
    """Return a key that Bytewax gives to this worker. It goes by Rust's hash of a string, SipHash-1-3."""
    for key in map(str, count()):
        if int.from_bytes(_imp.source_hash(0, key.encode() + b"\xff"), "little") % size == worker:
            break
    return key


class _Embedding(op.StatefulBatchLogic[list[Work], Work, None]):
    """It keeps no state. Only a keyed step can send an item to a chosen worker."""

    def __init__(self, embed_batch: Callable[[list[Work]], list[Work]]) -> None:
        self._embed_batch = embed_batch

    def on_batch(self, values: list[list[Work]]) -> tuple[Iterable[Work], bool]:
        return self._embed_batch(list(chain.from_iterable(values))), self.DISCARD

    def snapshot(self) -> NoReturn:
        raise AssertionError("it is discarded after each batch")
