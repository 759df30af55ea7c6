"""Given and inferred verdicts side by side, in one column."""

from enum import IntEnum

import numpy as np

from openworld.operators.facts.member import Member
from openworld.operators.facts.verdict import Verdict
from openworld.schemas.signals import VerdictSource


class Judged(IntEnum):
    UNSCORED = 0
    SUCCEEDED = 1
    FAILED = 2
    NO_SIGNAL = 3  # it has no given verdict, and its run shows no sign of failure
    SIGNAL = 4  # an inferred failure

    @classmethod
    def of(cls, member: Member | Verdict) -> "Judged":
        if member.inferred:
            return cls.SIGNAL if member.failed else cls.NO_SIGNAL
        return cls.UNSCORED if member.failed is None else cls.FAILED if member.failed else cls.SUCCEEDED


FAILURE = {VerdictSource.GIVEN: Judged.FAILED, VerdictSource.INFERRED: Judged.SIGNAL}


def among(*verdicts: Judged) -> np.ndarray:
    """Return a table that turns the column of verdicts into a mask: `table[column]`."""
    return np.isin(list(Judged), verdicts)


GIVEN = among(Judged.SUCCEEDED, Judged.FAILED)
INFERRED = among(Judged.NO_SIGNAL, Judged.SIGNAL)
ANY_FAILURE = among(Judged.FAILED, Judged.SIGNAL)
NO_SUCCESS = ~among(Judged.SUCCEEDED)
ALL = among(*Judged)
FAILURES = {source: among(failure) for source, failure in FAILURE.items()}
