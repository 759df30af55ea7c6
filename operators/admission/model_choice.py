"""Which pipeline embeds a context's texts. It depends only on the context's items and the settings."""

from msgspec import Struct, field

from openworld.operators.state.seen import digest
from openworld.operators.text.languages import is_foreign
from openworld.operators.vectors.length import SETTLED
from openworld.schemas.pipeline import Pipeline, Pipelines, difference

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
