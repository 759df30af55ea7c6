"""An item on its way from a context's admission, through the embedder, to its detection."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from openworld.schemas.base import Value
from openworld.schemas.commands import Command
from openworld.schemas.outcome import Outcome, Reject
from openworld.schemas.pipeline import Pipeline
from openworld.schemas.records import FromFiles, NextTurn, Preview, Rescore, SampleEnd
from openworld.schemas.update import Resync
from openworld.schemas.vector import Matrix, Vector

Input: TypeAlias = Outcome | Rescore | NextTurn | SampleEnd | Command | Resync
Arrival: TypeAlias = FromFiles | Command | Resync  # at the join
Joined: TypeAlias = Input | Preview | Reject
Embed: TypeAlias = Callable[[Pipeline, Sequence[str]], Matrix]


class Work(Value, frozen=True):
    turn: int  # per context. Detection takes items by turn, whichever worker embedded them
    item: Input
    gist: str = ""  # an outcome's text without its context's boilerplate: the part to embed
    vector: Vector | None = None  # set for every outcome by the embedding step, with `vector.unit`
    embedded: bool = False  # the vector is the model's, and did not come ready
    first_text: bool = False  # the context's first outcome that has no ready vector
    background: Vector | None = None  # set then, and with `embed_again`: the mean vector of unrelated texts
    pipeline: Pipeline | None = None  # the context's, once it has had a text or an import
    embed_again: bool = False  # the pipeline changes with this item, for all that the context holds
    multilingual: bool = False  # so is the context's traffic
