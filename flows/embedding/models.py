"""A job's models, as the steps of the flow use them."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from openworld.flows.embedding.pipeline import MULTILINGUAL_MODEL, is_english
from openworld.schemas.pipeline import Pipeline, Pipelines, difference
from openworld.schemas.vector import Matrix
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
        warn = partial(self._warn, context)
        wanted = multilingual if multilingual and (work.multilingual or pipeline == multilingual) else usual
        if difference(pipeline, wanted):
            warn(
                f"holds ready vectors, which cannot be embedded again, so it keeps {pipeline}. "
                f"To use {wanted}, send its records without `embedding` to another context or --state"
            )
        elif work.multilingual and is_english(pipeline):
            warn(
                "has many requests that are not in English, which the model in embedding.model groups "
                f'poorly. Remove that setting, or set it to "{MULTILINGUAL_MODEL}"'
            )

    def _warn(self, context: str, message: str) -> None:
        self._warned.add(context)
        _log.warning("Context %s %s", context[:8], message)
