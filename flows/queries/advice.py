"""Advice and search, from the store alone: they work beside a running job, and on another machine."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache, partial
from threading import Condition, Lock
from typing import Any, NamedTuple

from cachetools import LRUCache, cached

from openworld.flows.embedding import Embedder, load_embedder
from openworld.flows.embedding.pipeline import located
from openworld.flows.embedding.step import load_known_texts
from openworld.flows.formats.outcomes import Reading, make_outcome
from openworld.flows.formats.runs import read_steps
from openworld.flows.privacy import Redactor
from openworld.flows.privacy.stored_text import salts_of
from openworld.flows.queries.emerging import EmergingTopics
from openworld.flows.queries.meaning import names_gaps, near_in_meaning
from openworld.flows.store import GapFilter, Reader, Store
from openworld.flows.store.read.vectors import Edition
from openworld.operators.admission.boilerplate import Boilerplate
from openworld.operators.advice.placing import ContextVectors, advise
from openworld.operators.advice.warnings import Plan, entered
from openworld.operators.novelty.known_texts import KnownTexts
from openworld.schemas.advice import Advice, Found, Question, StepAdvice, StepQuestion
from openworld.schemas.config import Config
from openworld.schemas.errors import OpenworldError, UsageError
from openworld.schemas.gap import Status
from openworld.schemas.outcome import Origin, Outcome, OutcomeRecord, Step
from openworld.schemas.pipeline import Pipeline, difference
from openworld.schemas.update import Context
from openworld.schemas.vector import Vector, unit

_CACHED_POINTS = 200_000  # over all contexts: about 300 MB with the default model
_LEAST_POINTS = 200  # that a context counts as, which limits the number of contexts
# The latest requests, from which a context's template is learnt again. More is slower to follow a new one.
_TEMPLATE_SAMPLE = 100
_NO_TEXTS = "the job has embedded no text, only ready vectors"


@dataclass
class _Copy:
    """What is cached of one context. Hold `lock` from before a transaction starts, so time runs one way."""

    lock: Lock = field(default_factory=Lock)
    vectors: ContextVectors | None = None
    edition: Edition = Edition("", 0)  # noqa: RUF009 - it is immutable
    boilerplate: Boilerplate = field(default_factory=Boilerplate)
    sampled_at: int = 0  # the context's count of outcomes when the boilerplate was learnt

    def refreshed(self, reader: Reader, context_hash: str, edition: Edition) -> ContextVectors:
        vectors, self.vectors = self.vectors, None  # a fault half way must not leave half a copy
        if vectors is None or edition.generation != self.edition.generation:
            space = reader.vectors.space(context_hash)
            assert space is not None
            vectors, self.edition = ContextVectors(space), Edition(edition.generation, 0)
        if edition != self.edition:
            held = vectors.point_ids, vectors.regions
            vectors.apply(reader.vectors.changes(context_hash, self.edition.revision, *held))
        self.vectors, self.edition = vectors, edition
        return vectors

    def size(self) -> int:
        points = len(vectors.point_ids) if (vectors := self.vectors) else 0
        return min(max(points, _LEAST_POINTS), _CACHED_POINTS)

    def gist(self, text: str, store: Store, context: Context) -> str:
        """Strip a text as admission would. Its counts are not in the store, but what made them is."""
        if not Boilerplate.may_strip(text):
            return text
        with self.lock:
            growth = abs(context.outcome_count - self.sampled_at)
            if growth >= min(_TEMPLATE_SAMPLE, 1 + self.sampled_at // 4):
                self.boilerplate, self.sampled_at = Boilerplate(), context.outcome_count
                with store.reading() as reader:
                    sample = reader.latest_texts(context.context_hash, _TEMPLATE_SAMPLE)
                for each in sample:
                    self.boilerplate.strip(each)
            return self.boilerplate.strip(text, learn=False)


class _Embedded(NamedTuple):
    """A request's vector, and its context as one open transaction sees it."""

    vector: Vector
    context: Context
    vectors: ContextVectors
    listed: KnownTexts | None
    reader: Reader


class Adviser:
    """Safe to share between threads. It loads the model when it first meets a text."""

    def __init__(self, store: Store, config: Config) -> None:
        self._store = store
        self._config = config
        self.emerging = EmergingTopics(store, config)
        self._redactor = Redactor(config.privacy, salts_of(store, config.privacy))
        self._copies: LRUCache[str, _Copy] = LRUCache(_CACHED_POINTS, _Copy.size)
        self._lock = Lock()
        self._model = cached({}, condition=Condition())(self._load)
        self._embed_kept = lru_cache(maxsize=1_000)(self._embed)  # gaps' words come with every search

    def advise(self, question: Question) -> Advice:
        request = self._as_outcome(question)
        context_hash = request.context_hash
        with self._embedded(request) as found:
            if found is None:
                return Advice(context_hash=context_hash)
            placing = found.vectors.place(found.vector, found.context, found.listed)
            gap = found.reader.gap_in(context_hash, placing.gap_id) if placing.gap_id else None
            general = found.reader.topicless_solutions(context_hash)
        return advise(context_hash, placing, gap, general)

    def advise_on_step(self, question: StepQuestion) -> StepAdvice:
        """It embeds the request only if the step would enter a gap that is confined to a topic."""
        run = self._as_outcome(question, **_run_so_far(question))
        with self._store.reading() as reader:
            gaps = reader.gaps(Status.CONFIRMED, run.context_hash)
        plan = Plan(run, is_answering=question.planned == "answer")
        found = [each for gap in gaps for each in entered(plan, gap)]
        on_topic = self._on_topic(run, [warning.gap_id for behavior, warning in found if behavior.on_topic])
        warnings = (each for behavior, each in found if not behavior.on_topic or each.gap_id in on_topic)
        return StepAdvice(context_hash=run.context_hash, warnings=tuple(dict.fromkeys(warnings)))

    def search(self, text: str, wanted: GapFilter, limit: int) -> list[Found]:
        """Return the gaps, clusters and emerging topics that are near in meaning, nearest first."""
        if not text.strip():
            raise UsageError("the text to search for is empty")
        with self._store.reading() as reader:
            hashes = [each.context_hash for each in reader.contexts(wanted.context_hash)]
            pipelines = {each: reader.vectors.pipeline_of(each) for each in hashes}
        if pipelines and not any(pipelines.values()):
            raise UsageError(f"{_NO_TEXTS}, so a text compares with nothing")
        embedders = {key: partial(self._embed_kept, pipeline=each) for key, each in pipelines.items() if each}
        emerged = self.emerging.found(wanted.context_hash) if embedders and not names_gaps(wanted) else []
        with self._store.reading() as reader:
            return near_in_meaning(reader, self._redactor.text(text), embedders, wanted, emerged, limit)

    def _on_topic(self, request: Outcome, gap_ids: Sequence[str]) -> list[str]:
        if not gap_ids:
            return []
        with self._embedded(request) as found:
            return [id_ for id_ in gap_ids if found and found.vectors.is_within(id_, found.vector)]

    @contextmanager
    def _embedded(self, request: Outcome) -> Iterator[_Embedded | None]:
        """Yield None if the context has no outcome yet, or has just changed its model."""
        context_hash = request.context_hash
        with self._store.reading() as reader:
            stored, pipeline = reader.vectors.edition(context_hash), reader.vectors.pipeline_of(context_hash)
        if stored is None:
            yield None
            return

        with self._lock:
            copy = self._copies.setdefault(context_hash, _Copy())
        if request.embedding:
            vector = unit(request.ready_vector)
        elif pipeline is None:
            raise UsageError(f"{_NO_TEXTS}: send an embedding")
        else:
            vector = self._embed(copy.gist(request.text, self._store, stored[0]), pipeline)
        listed = self._model(pipeline)[1] if pipeline and self._config.novelty.known_texts else None

        with copy.lock, self._store.reading() as reader:
            stored = reader.vectors.edition(context_hash)
            vectors = copy.refreshed(reader, context_hash, stored[1]) if stored else None
            with self._lock:
                self._copies[context_hash] = copy  # the cache measures a value only as it is put in
            if stored is None or vectors is None or difference(vectors.space.pipeline, pipeline):
                yield None
                return
            if len(vector) != vectors.space.vector_length:
                raise UsageError(
                    f"the {'embedding' if request.embedding else 'embedded text'} has length {len(vector)}, "
                    f"and this context's vectors have length {vectors.space.vector_length}"
                )
            yield _Embedded(vector, stored[0], vectors, listed, reader)

    def _as_outcome(self, question: Question, **run: Any) -> Outcome:
        """Go the way of a record, so that the same checks, context keys and redaction apply."""
        if not question.embedding and not (question.text or "").strip():
            raise UsageError("give the request's text, or its embedding")
        text = "-" if question.embedding else question.text or ""  # beside a vector, the text has no say
        embedding = question.embedding or None
        record = OutcomeRecord(text=text, context=question.context, embedding=embedding, **run)
        outcome = make_outcome(record, b"", Reading(Origin("advice", 0), 0, 0, self._config))
        redacted = self._redactor.record(outcome)
        assert isinstance(redacted, Outcome)
        return redacted

    def _embed(self, text: str, pipeline: Pipeline) -> Vector:
        embedder: Embedder = self._model(pipeline)[0]
        with _blaming_the_settings():
            return embedder.embed([text]).ravel()

    def _load(self, pipeline: Pipeline) -> tuple[Embedder, KnownTexts | None]:
        settings, path = self._config.embedding, self._config.novelty.known_texts
        with _blaming_the_settings():
            embedder = load_embedder(located(pipeline, settings), settings)
            return embedder, load_known_texts(path, embedder.embed) if path else None


@contextmanager
def _blaming_the_settings() -> Iterator[None]:
    """A model that cannot be used is the fault of this process's settings, not of the question."""
    try:
        yield
    except UsageError as error:
        raise OpenworldError(str(error)) from None


def _run_so_far(question: StepQuestion) -> dict[str, Any]:
    """Return an outcome's fields. A step that was passed over, as in a log, would count as a skipped one."""
    for number, step in enumerate(question.steps, 1):
        if not read_steps([step]):
            raise UsageError(f"step {number} names no tool: give it `tool`")
    steps: list[object] = list(question.steps)
    if question.planned != "answer":
        [planned] = read_steps([question.planned]) or [Step()]
        if not planned.tool:
            raise UsageError('the planned step names no tool: give it `tool`, or plan "answer"')
        steps.append(Step(planned.tool, planned.arguments))
    fields = ("response", "turns", "tokens", "seconds", "release", "strategy", "attributes")
    return {"steps": steps} | {name: getattr(question, name) for name in fields}
