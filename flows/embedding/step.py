"""The embedding step, and the embedding of the texts that count as known everywhere."""

from collections.abc import Callable, Sequence
from pathlib import Path
from struct import pack
from typing import TypeAlias

import numpy as np
from msgspec.structs import replace

from openworld.flows.embedding.background import UNRELATED_TEXTS
from openworld.flows.formats.encodings import read_text
from openworld.operators.novelty.known_texts import KnownTexts
from openworld.schemas.errors import UsageError
from openworld.schemas.outcome import Outcome
from openworld.schemas.vector import Matrix, on_grid, unit
from openworld.schemas.work import Work

Embed: TypeAlias = Callable[[Sequence[str]], Matrix]


def embed_batch(embed: Embed, batch: list[Work]) -> list[Work]:
    """Give each outcome its vector. The model sees each distinct text once, and no ready vector's text."""
    gists = list(dict.fromkeys(w.gist for w in batch if isinstance(w.item, Outcome) and not w.item.embedding))
    vectors = dict(zip(gists, embed(gists), strict=True)) if gists else {}

    def with_vector(work: Work) -> Work:
        if not isinstance(work.item, Outcome):
            return work
        if ready := work.item.embedding:
            values = np.frombuffer(pack(f"{len(ready)}d", *ready))  # a third of the time of `np.array`
            return replace(work, item=replace(work.item, embedding=None), vector=unit(values))
        background = on_grid(embed(UNRELATED_TEXTS).mean(axis=0)) if work.first_text else None
        # A view would keep its whole batch alive.
        return replace(work, vector=vectors[work.gist].copy(), embedded=True, background=background)

    return [with_vector(work) for work in batch]


def load_known_texts(path: str, embed: Embed) -> KnownTexts | None:
    """Read and embed a file of requests, one a line. Returns None if it has none."""
    try:
        lines = read_text(Path(path).expanduser().read_bytes(), path).split("\n")
    except OSError as error:
        raise UsageError(f"cannot read novelty.known_texts {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise UsageError(
            f"novelty.known_texts {path} is not valid {error.encoding}, at byte {error.start}"
        ) from error
    texts = tuple(dict.fromkeys(text for line in lines if (text := line.strip())))
    return KnownTexts(texts, embed(texts)) if texts else None
