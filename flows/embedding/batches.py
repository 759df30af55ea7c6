"""Batches that need no padding, so that a text's batch mates cannot move its vector."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import TypeVar

import numpy as np

from openworld.schemas.pipeline import Precision
from openworld.schemas.vector import Matrix, Vector

T = TypeVar("T")

# The most tokens in a batch. More is no faster, and a runtime keeps the memory that its largest batch took.
# In 8 bits the products are cheap, so it matters more that a layer's values stay in the processor's cache.
_BATCH_TOKENS: dict[Precision, int] = {"float32": 512, "int8": 192}


def run_unpadded(
    run: Callable[[list[T]], Matrix],
    items: Sequence[T],
    lengths: Sequence[int],
    batch_size: int,
    precision: Precision = "float32",
    threads: int = 1,
) -> Matrix:
    """Run items of equal token length together, and return their rows in the items' order.

    Each thread runs whole batches. These are too small to share: threads would mostly wait for each other.
    """
    by_length = defaultdict(list)
    for row, length in enumerate(lengths):
        by_length[length].append(row)
    batches = []
    for length, rows in by_length.items():
        size = max(1, min(batch_size, _BATCH_TOKENS[precision] // max(1, length)))
        batches += [rows[start : start + size] for start in range(0, len(rows), size)]
    inputs = ([items[row] for row in batch] for batch in batches)
    if threads > 1 and len(batches) > 1:
        with ThreadPoolExecutor(threads, "embedding") as pool:
            outputs = list(pool.map(run, inputs))
    else:
        outputs = list(map(run, inputs))
    vectors: dict[int, Vector] = dict(zip(chain(*batches), chain(*outputs), strict=True))
    return np.stack([vectors[row] for row in range(len(items))])
