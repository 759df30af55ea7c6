"""The language of a request that is not in English, as the attribute `language`, unless the run has one."""

from collections.abc import Iterator

from openworld.operators.facts.fact import Fact
from openworld.operators.text.languages import is_foreign, language_of
from openworld.schemas.gap import CauseKind
from openworld.schemas.outcome import Outcome


def facts(outcome: Outcome) -> Iterator[Fact]:
    if "language" not in (outcome.attributes or ()) and is_foreign(outcome.text):
        yield CauseKind.ATTRIBUTE, f"language={language_of(outcome.text)}"
