"""The error on a gap's failures, and the tool that it comes from."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from openworld.operators.facts.member import Member
from openworld.schemas.gap import Cause, CauseKind

CONFINED = 0.75  # the share of an error's failures that must have a tool, for the error to be that tool's
_SERVICE = re.compile(r"\b(40[138]|429|5\d\d)\b|time[d ]*out|unavailable|connection|rate.?limit", re.I)


class Fault(NamedTuple):
    error: str | None
    tool: str | None
    failures: int = 0  # that have the error
    raised: bool = False  # steps show that the tool gave the error. Otherwise they only come together

    @property
    def is_breakage(self) -> bool:
        """A tool or a service is at fault, and not the kind of request."""
        return self.error is not None and bool(self.tool or _SERVICE.search(self.error))


def find_fault(causes: Sequence[Cause], failures: Sequence[Member], tool: str | None = None) -> Fault:
    """`tool` is the gap's subject, if that is a tool."""
    for error in (cause.value for cause in causes if cause.kind is CauseKind.ERROR):
        met = [member for member in failures if (CauseKind.ERROR, error) in member.facts]
        raisers = Counter(by for member in met for text, by in member.error_tools if text == error)
        if tool and (tool in raisers or not raisers):
            return Fault(error, tool, len(met), raised=bool(raisers))
        if tool:
            continue
        for raiser, count in raisers.most_common(1):
            return Fault(error, raiser if count >= CONFINED * len(met) else None, len(met), raised=True)
        called = (
            cause.value
            for cause in causes
            if cause.kind is CauseKind.TOOL
            and sum((cause.kind, cause.value) in member.facts for member in met) >= CONFINED * len(met)
        )
        return Fault(error, next(called, None), len(met))
    return Fault(None, tool)
