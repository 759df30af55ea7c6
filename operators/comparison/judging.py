"""Gives outcomes their verdicts as detection would, without the cost of looking for novelty and gaps."""

import sys
from collections import defaultdict

from msgspec.structs import replace

from openworld.operators.admission.repeats import Repeats
from openworld.operators.context import rejects
from openworld.operators.facts.member import Member
from openworld.operators.signals.run import failing_signals
from openworld.operators.vectors.length import LengthChoice
from openworld.schemas.comparison import Recorded
from openworld.schemas.config import FailureConfig
from openworld.schemas.outcome import Origin, Outcome, Reject
from openworld.schemas.pipeline import Pipeline
from openworld.schemas.records import NextTurn, Rescore
from openworld.schemas.signals import RunSignal
from openworld.schemas.vector import coarse
from openworld.schemas.work import Work


class Judge:
    def __init__(self, config: FailureConfig) -> None:
        self.rejects: list[Reject] = []
        self.repeat_count = 0
        self._failing = failing_signals(config)
        self._repeats = defaultdict[str, Repeats](Repeats)
        self._places: dict[tuple[str, str], int] = {}  # of the latest outcome, by context and id
        self._members: list[Member] = []
        self._outcomes: list[tuple[Outcome, bytes, Pipeline | None]] = []
        self._lengths: dict[str, tuple[int, Origin]] = {}  # of each context's vectors, and who set it
        self._choices = defaultdict[str, LengthChoice](LengthChoice)

    def take(self, works: list[Work]) -> None:
        for work in works:
            item = work.item
            if isinstance(item, Outcome):
                self._accept(item, work)
            elif isinstance(item, Rescore | NextTurn):
                if (place := self._places.get((item.context_hash, item.outcome_id))) is None:  # rejected
                    continue
                member = self._members[place]
                if isinstance(item, Rescore):
                    self._members[place] = member.rescored(item.success, item.outcome, self._failing)
                elif item.frustrated:
                    self._members[place] = member.showing(RunSignal.USER_FRUSTRATED, self._failing)

    def outcomes(self) -> list[Recorded]:
        return [
            Recorded(
                replace(outcome, signals=member.run_signals), member.failed, member.inferred, direction, made
            )
            for (outcome, direction, made), member in zip(self._outcomes, self._members, strict=True)
        ]

    def _accept(self, outcome: Outcome, work: Work) -> None:
        vector, context = work.vector, outcome.context_hash
        assert vector is not None
        pipeline = work.pipeline if work.embedded else None
        length, first = self._lengths.setdefault(context, (len(vector), outcome.origin))
        if self._choices[context].changes(work, length):
            length, first = self._lengths[context] = len(vector), outcome.origin
        if len(vector) != length:
            self.rejects.append(rejects.wrong_length(outcome, work, length, first))
        elif (place := self._places.get((context, outcome.replaces or ""))) is not None:
            self._members[place] = Member.of(outcome, place, "", self._failing)
            self._outcomes[place] = outcome, coarse(vector), pipeline
        elif self._repeats[context].add(outcome, sys.maxsize):
            self._places[context, outcome.id] = len(self._members)
            self._members.append(Member.of(outcome, len(self._members), "", self._failing))
            self._outcomes.append((outcome, coarse(vector), pipeline))
        else:
            self.repeat_count += 1
