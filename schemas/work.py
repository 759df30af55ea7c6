"""An item on its way from a context's admission, through the embedder, to its detection."""

from typing import TypeAlias

from openworld.schemas.base import Value
from openworld.schemas.commands import Command
from openworld.schemas.outcome import Outcome
from openworld.schemas.pattern import Hint, PatternChanges
from openworld.schemas.records import NextTurn, Rescore, SampleEnd
from openworld.schemas.update import Resync
from openworld.schemas.vector import Vector

Input: TypeAlias = Outcome | Rescore | NextTurn | SampleEnd | Command | Resync


class Work(Value, frozen=True):
    turn: int  # per context. Detection takes items by turn, whichever worker embedded them
    item: Input
    gist: str = ""  # an outcome's text without its context's boilerplate: the part to embed
    vector: Vector | None = None  # set for every outcome by the embedding step, with `vector.unit`
    embedded: bool = False  # the vector is the model's, and did not come ready
    first_text: bool = False  # the context's first outcome that has no ready vector
    background: Vector | None = None  # set for that one: the model's mean vector of unrelated texts
    hints: tuple[Hint, ...] = ()  # what this item changed of the patterns that solutions cite
    patterns: PatternChanges | None = None  # for the store, on the last item of a batch that changed any
