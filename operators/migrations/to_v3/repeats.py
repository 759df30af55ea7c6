"""A context's memory of ids, from version 2 to version 3."""

from array import array
from math import ceil
from typing import Any

from openworld.operators.admission.repeats import Repeats


def migrate(ids: bytes, clock: dict[str, Any]) -> Repeats:
    """Version 2 kept ids without their requests. They stand for whatever is no later than its clock."""
    until = max(1, ceil(max(clock["now"], clock["leap"] or 0)))
    return Repeats(old=dict.fromkeys(array("q", ids), -until))
