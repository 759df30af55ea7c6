"""A context's first step: fix the order of its items, and find what to embed of each text, and with what."""

from msgspec import Struct, field, msgpack

from openworld.operators.admission.boilerplate import Boilerplate
from openworld.operators.text.languages import is_foreign
from openworld.operators.vectors.length import SETTLED
from openworld.schemas.base import digest
from openworld.schemas.commands import ImportKnowledge
from openworld.schemas.knowledge import Delivery
from openworld.schemas.outcome import Outcome
from openworld.schemas.pipeline import NO_PIPELINES, Pipeline, Pipelines, difference
from openworld.schemas.records import SampleEnd
from openworld.schemas.update import Resync
from openworld.schemas.work import Input, Work

LANGUAGE_PREVIEWS = 256  # the first of a sample's previews, which are a fair draw from all its requests
# Traffic is multilingual from this share of requests in other languages than English, if this many of
# them are distinct. About 1 English request in 500 is taken for another language.
FOREIGN_SHARE = 0.05
FOREIGN_REQUESTS = 5
REMEMBERED = 2_000  # requests, after which the counts are halved. More is slower to follow a change


class ModelChoice(Struct, forbid_unknown_fields=True):
    pipeline: Pipeline | None = None  # of the context's vectors
    multilingual: bool = False  # never reset, since a change of model takes time
    ready: int = 0  # outcomes that brought their own vectors
    requests: int = 0
    foreign: int = 0
    distinct: list[int] = field(default_factory=list)  # digests of the first foreign requests

    def count(self, text: str) -> None:
        self.requests += 1
        if not self.multilingual and is_foreign(text):
            self.foreign += 1
            if len(self.distinct) < FOREIGN_REQUESTS and digest(text) not in self.distinct:
                self.distinct.append(digest(text))

    def review(self) -> None:
        """Decide from the counts whether the traffic is multilingual."""
        if len(self.distinct) >= FOREIGN_REQUESTS and self.foreign >= FOREIGN_SHARE * self.requests:
            self.multilingual, self.distinct = True, []
        if self.requests >= REMEMBERED:
            self.requests, self.foreign, self.distinct = self.requests // 2, self.foreign // 2, []

    def wanted(self, pipelines: Pipelines, held: Pipeline | None) -> Pipeline | None:
        """`held` made the vectors that the context has. Ready vectors tie it to that one."""
        usual, multilingual = pipelines.usual, pipelines.multilingual
        if usual is None:
            return held
        if self.ready >= SETTLED:
            return next((each for each in (usual, multilingual) if each and not difference(each, held)), held)
        if multilingual and (self.multilingual or (held and held.has_model_of(multilingual))):
            return multilingual
        return usual


class Admission(Struct, forbid_unknown_fields=True):
    turns: int = 0
    has_text: bool = False
    boilerplate: Boilerplate = field(default_factory=Boilerplate)
    previewed: bool = False  # boilerplate was learned from the current sample's previews, and not its order
    drawn: list[int] = field(default_factory=list)  # digests of counted previews. A resumed run repeats them
    model: ModelChoice = field(default_factory=ModelChoice)

    def preview(self, outcome: Outcome) -> None:
        self.previewed = True
        gist = self.boilerplate.strip(outcome.text)
        is_due = outcome.embedding is None and len(self.drawn) < LANGUAGE_PREVIEWS
        if is_due and (key := digest(outcome.text)) not in self.drawn:
            self.drawn.append(key)
            self.model.count(gist)

    def is_outdated(self, pipelines: Pipelines) -> bool:
        """Whether the settings ask for another pipeline than the one that made the context's vectors."""
        held = self._held(pipelines)
        return bool(difference(held, self.model.wanted(pipelines, held)))

    def admit(self, item: Input, pipelines: Pipelines = NO_PIPELINES) -> Work:
        self.turns += 1
        gist, is_text = "", isinstance(item, Outcome) and item.embedding is None
        match item:
            case Outcome():
                gist = self.boilerplate.strip(item.text, learn=item.timed or not self.previewed)
                self._count(item, gist)
            case SampleEnd():
                self.previewed = False
                self.model.review()
            case ImportKnowledge(payload=payload) if payload and not (self.has_text or self.model.pipeline):
                self.model.pipeline = msgpack.decode(payload, type=Delivery).content.pipeline
        pipeline = held = self._held(pipelines)
        if is_text or (held and isinstance(item, SampleEnd | Resync)):
            pipeline = self.model.pipeline = self.model.wanted(pipelines, held)
        first_text, self.has_text = is_text and not self.has_text, is_text or self.has_text
        return Work(
            self.turns,
            item,
            gist,
            first_text=first_text,
            pipeline=pipeline,
            embed_again=bool(difference(held, pipeline)),
            multilingual=self.model.multilingual,
        )

    def _count(self, outcome: Outcome, gist: str) -> None:
        """A sample's languages are reviewed only after its previews and at its end, whatever its order."""
        if self.drawn and not outcome.timed:
            self.drawn = []
            self.model.review()
        if outcome.embedding is not None:
            self.model.ready += 1
            return
        self.model.count(gist)
        if outcome.timed:
            self.model.review()

    def _held(self, pipelines: Pipelines) -> Pipeline | None:
        """Return the pipeline that made the context's vectors."""
        only_ready = self.model.ready and not self.has_text
        return self.model.pipeline or (None if only_ready else pipelines.first)
