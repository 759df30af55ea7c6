"""The embedding step of the flow, and a job's models as the other steps use them."""

import logging
from array import array
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from openworld.flows.embedding.background import UNRELATED_TEXTS
from openworld.flows.embedding.pipeline import MULTILINGUAL_MODEL, is_english
from openworld.flows.formats.encodings import read_text
from openworld.operators.novelty.known_texts import KnownTexts
from openworld.schemas.errors import UsageError
from openworld.schemas.outcome import Outcome
from openworld.schemas.pipeline import Pipeline, Pipelines, difference
from openworld.schemas.vector import Matrix, Vector, on_grid, unit
from openworld.schemas.work import Embed, Work

_STEP = 256  # texts between two reports of progress

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Models:
    pipelines: Pipelines
    embed: Embed
    on_progress: Callable[[int, int], None] = field(default=lambda done, total: None)
    _warned: set[str] = field(default_factory=set)  # context hashes

    def embed_as_usual(self, texts: Sequence[str]) -> Matrix:
        assert self.pipelines.usual
        return self.embed(self.pipelines.usual, texts)

    def embed_again(self, pipeline: Pipeline, texts: Sequence[str]) -> Matrix:
        """Embed what a context holds, which may take minutes."""
        if len(texts) <= _STEP:
            return self.embed(pipeline, texts)
        parts = []
        for start in range(0, len(texts), _STEP):
            self.on_progress(start, len(texts))
            parts.append(self.embed(pipeline, texts[start : start + _STEP]))
        self.on_progress(len(texts), len(texts))
        return np.concatenate(parts)

    def explain(self, work: Work) -> None:
        """Say when a context changes its model, and once if it does not have the one that it should."""
        usual, multilingual, pipeline = self.pipelines.usual, self.pipelines.multilingual, work.pipeline
        context = work.item.context_hash
        if work.embed_again and not work.first_text:
            _log.info("Context %s changes to %s. What it holds is embedded again", context[:8], pipeline)
        if pipeline is None or context in self._warned:
            return
        wanted = multilingual if multilingual and (work.multilingual or pipeline == multilingual) else usual
        if difference(pipeline, wanted):
            problem = (
                f"holds ready vectors, which cannot be embedded again, so it keeps {pipeline}. "
                f"To use {wanted}, send its records without `embedding` to another context or --state"
            )
        elif work.multilingual and is_english(pipeline):
            problem = (
                "has many requests that are not in English, which the model in embedding.model groups "
                f'poorly. Remove that setting, or set it to "{MULTILINGUAL_MODEL}"'
            )
        else:
            return
        self._warned.add(context)
        _log.warning("Context %s %s", context[:8], problem)


def embed_batch(models: Models, batch: list[Work]) -> list[Work]:
    """Give each outcome its vector. A model sees each distinct text once, and no ready vector's text."""
    gists = defaultdict[Pipeline, dict[str, None]](dict)
    ready = defaultdict[int, dict[int, "array[float]"]](dict)  # by length, then by place in the batch
    for place, work in enumerate(batch):
        if isinstance(work.item, Outcome) and work.item.embedding:
            vector = work.item.ready_vector
            ready[len(vector)][place] = vector
        elif isinstance(work.item, Outcome) and work.pipeline:
            gists[work.pipeline][work.gist] = None
    rounded: dict[int, Vector] = {}
    for length, vectors in ready.items():
        rows = unit(np.frombuffer(b"".join(vectors.values())).reshape(-1, length))
        rounded.update(zip(vectors, rows, strict=True))
    embedded = {
        pipeline: dict(zip(texts, models.embed(pipeline, list(texts)), strict=True))
        for pipeline, texts in gists.items()
    }

    def with_vector(place: int, work: Work) -> Work:
        item, pipeline = work.item, work.pipeline
        if work.embed_again or isinstance(item, Outcome):
            models.explain(work)
        if pipeline and (work.first_text or work.embed_again):
            work = replace(work, background=on_grid(models.embed(pipeline, UNRELATED_TEXTS).mean(axis=0)))
        if not isinstance(item, Outcome):
            return work
        # Each is copied, since a view would keep its whole batch alive.
        if item.embedding:
            return replace(work, item=replace(item, embedding=None), vector=rounded[place].copy())
        assert pipeline
        return replace(work, vector=embedded[pipeline][work.gist].copy(), embedded=True)

    return [with_vector(place, work) for place, work in enumerate(batch)]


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
