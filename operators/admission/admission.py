"""A context's first step: fix the order of its items, and find the part of each text to embed."""

from msgspec import Struct, field

from openworld.operators.admission.boilerplate import Boilerplate
from openworld.schemas.outcome import Outcome
from openworld.schemas.records import SampleEnd
from openworld.schemas.work import Input, Work


class Admission(Struct):
    turns: int = 0
    has_text: bool = False
    boilerplate: Boilerplate = field(default_factory=Boilerplate)
    previewed: bool = False  # the sample in hand has been learned from, so its order changes nothing

    def preview(self, outcome: Outcome) -> None:
        self.previewed = True
        self.boilerplate.strip(outcome.text)

    def admit(self, item: Input) -> Work:
        self.turns += 1
        if isinstance(item, SampleEnd):
            self.previewed = False
        if not isinstance(item, Outcome):
            return Work(self.turns, item)
        first_text = item.embedding is None and not self.has_text
        self.has_text = self.has_text or first_text
        gist = self.boilerplate.strip(item.text, learn=item.timed or not self.previewed)
        return Work(self.turns, item, gist, first_text=first_text)
