"""A context's first step: fix the order of its items, and find the part of each text to embed."""

from msgspec import Struct, field

from openworld.operators.admission.boilerplate import Boilerplate
from openworld.schemas.outcome import Outcome
from openworld.schemas.work import Input, Work


class Admission(Struct):
    turns: int = 0
    has_text: bool = False
    boilerplate: Boilerplate = field(default_factory=Boilerplate)

    def admit(self, item: Input) -> Work:
        self.turns += 1
        if not isinstance(item, Outcome):
            return Work(self.turns, item)
        first_text = item.embedding is None and not self.has_text
        self.has_text = self.has_text or first_text
        return Work(self.turns, item, self.boilerplate.strip(item.text), first_text=first_text)
