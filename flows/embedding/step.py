"""The embedding step, and the embedding of the texts that count as known everywhere."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from struct import pack

import numpy as np
from msgspec.structs import replace

from openworld.flows.embedding.background import UNRELATED_TEXTS
from openworld.flows.embedding.models import Models
from openworld.flows.formats.encodings import read_text
from openworld.operators.novelty.known_texts import KnownTexts
from openworld.schemas.errors import UsageError
from openworld.schemas.outcome import Outcome
from openworld.schemas.pipeline import Pipeline
from openworld.schemas.vector import Matrix, on_grid, unit
from openworld.schemas.work import Work


def embed_batch(models: Models, batch: list[Work]) -> list[Work]:
    """Give each outcome its vector. A model sees each distinct text once, and no ready vector's text."""
    gists = defaultdict[Pipeline | None, dict[str, None]](dict)
    for work in batch:
        if isinstance(work.item, Outcome) and not work.item.embedding:
            gists[work.pipeline][work.gist] = None
    vectors = {
        pipeline: dict(zip(texts, models.embed(pipeline, list(texts)), strict=True))
        for pipeline, texts in gists.items()
        if pipeline
    }

    def with_vector(work: Work) -> Work:
        if work.pipeline and (work.first_text or work.embed_again):
            work = replace(
                work, background=on_grid(models.embed(work.pipeline, UNRELATED_TEXTS).mean(axis=0))
            )
        if not isinstance(work.item, Outcome):
            return work
        if ready := work.item.embedding:
            values = np.frombuffer(pack(f"{len(ready)}d", *ready))  # a third of the time of `np.array`
            return replace(work, item=replace(work.item, embedding=None), vector=unit(values))
        assert work.pipeline
        # A view would keep its whole batch alive.
        return replace(work, vector=vectors[work.pipeline][work.gist].copy(), embedded=True)

    for work in batch:
        if work.embed_again or isinstance(work.item, Outcome):
            models.explain(work)
    return [with_vector(work) for work in batch]


def load_known_texts(path: str, embed: Callable[[Sequence[str]], Matrix]) -> KnownTexts | None:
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
