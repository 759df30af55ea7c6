"""Switch off each tuned constant of gap detection in turn, on the stream where it is meant to help."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import cache
from importlib import import_module
from math import inf
from statistics import mean
from unittest.mock import patch

from benchmarks.quality.measures import Measures

PLANTED = ("gaps", "banking77", ("f1", "coverage", "delay"))
FAULTS = ("faults", "banking77", ("f1", "coverage"))
REAL = ("weak", "bbh", ("worst_20", "separation", "overstated", "regressions"))
MILD = ("weak", "mmlupro", ("gaps", "worst_10"))
BROAD = ("broad", "banking77", ("f1", "coverage"))
RANDOM = ("shuffled", "agentdojo", ("false_alarms",))
BUSY = ("busy", "clinc150", ("f1",))

# The value that switches it off, and where to look.
CONSTANTS = {
    "gaps.confirmation.PROOF": (1.0, RANDOM),
    "gaps.confirmation.TIGHT": (0.0, PLANTED),
    "gaps.past.RISE": (0.0, REAL),
    "gaps.regrouping.MOST": (1.0, FAULTS),
    "gaps.regrouping.ONE_TOPIC": (1.0, FAULTS),
    "gaps.search.SHARP": (0.0, PLANTED),
    "candidates.scan.ONSET": (0.0, PLANTED),
    "candidates.scan.LUCK": (0.0, REAL),
    "candidates.topics.MARGIN": (0.0, BUSY),
    "candidates.topics.REACH": (0.0, PLANTED),
    "candidates.topics.COHESION": (0.01, PLANTED),
    "candidates.grouping.SAME": (inf, PLANTED),
    "candidates.grouping.UNLIKE": (0.0, PLANTED),
    "candidates.grouping.DOUBT": (0.0, PLANTED),
    "candidates.grouping.IDENTICAL": (inf, PLANTED),
    "candidates.grouping.SMALL": (0.0, PLANTED),
    "candidates.grouping.NAT": (0.0, PLANTED),
    "candidates.grouping.FEW": (0.0, BROAD),
    "candidates.grouping.EARLY": (-1.0, MILD),
    "candidates.grouping.LOYALTY": (0.0, PLANTED),
    "candidates.grouping.RATE_FREE": (0.0, PLANTED),
    "candidates.mixing.MIXED": (0.0, FAULTS),
    "candidates.traits.TRAIT_ODDS": (1.0, FAULTS),
    "candidates.traits.OUTAGE_ODDS": (1.0, PLANTED),
}


def ablations(measures: Measures, seeds: Sequence[int]) -> Iterator[str]:
    def score(measure: str, corpus: str, keys: tuple[str, ...]) -> dict[str, float]:
        scores = [getattr(measures, measure)(measures.corpus(corpus), seed) for seed in seeds]
        return {key: mean(each[key] for each in scores) for key in keys}

    as_it_is = cache(score)
    yield "| constant | stream | on, and then off |"
    yield "| --- | --- | --- |"
    for path, (off, stream) in CONSTANTS.items():
        on = as_it_is(*stream)
        with _set_everywhere(path, off):
            changes = ", ".join(f"{key} {on[key]:.2f}, {value:.2f}" for key, value in score(*stream).items())
        yield f"| `{path}` | {stream[0]}, {stream[1]} | {changes} |"


def _set_everywhere(path: str, value: float) -> ExitStack:
    """Other modules hold a constant under its name once they have imported it."""
    home, _, name = path.rpartition(".")
    constant, stack = getattr(import_module(f"openworld.operators.{home}"), name), ExitStack()
    for module_name, module in list(sys.modules.items()):
        if module_name.startswith("openworld.operators") and getattr(module, name, None) is constant:
            stack.enter_context(patch.object(module, name, value))
    return stack
