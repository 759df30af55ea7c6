"""Every kind of fact that is read from one run alone. Its topic depends on its context, and is not here."""

from openworld.operators.facts import attributes, errors, languages, signals, tools
from openworld.operators.facts.fact import FACT_LENGTH, Fact
from openworld.operators.text.words import shorten
from openworld.schemas.outcome import Outcome

KINDS = (errors, tools, attributes, languages, signals)


def facts_of(outcome: Outcome) -> tuple[Fact, ...]:
    found = (fact for module in KINDS for fact in module.facts(outcome))
    return tuple(dict.fromkeys((kind, shorten(value, FACT_LENGTH)) for kind, value in found if value))
