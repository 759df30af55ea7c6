"""The errors, tools, releases, strategies and learnings that stand out among a gap's failures."""

from collections.abc import Mapping

from openworld.operators.common.member import Trait
from openworld.operators.common.rates import wilson
from openworld.operators.gaps.evidence import Evidence
from openworld.schemas.gap import Cause

MIN_EXCESS = 0.15  # over the share elsewhere. Less may be real, but would not explain a gap
MAX_CAUSES = 8


def find_causes(evidence: Evidence, elsewhere: Mapping[Trait, float]) -> tuple[Cause, ...]:
    """Return the traits that are clearly more common here than elsewhere, most telling first."""
    causes = []
    for (kind, value), count in evidence.traits.items():
        share, baseline = count / evidence.failures, elsewhere.get((kind, value), 0.0)
        if count > 1 and share - baseline >= MIN_EXCESS and wilson(count, evidence.failures)[0] > baseline:
            causes.append(
                Cause(kind=kind, value=value, share=round(share, 3), baseline_share=round(baseline, 3))
            )
    causes.sort(key=lambda cause: (cause.baseline_share - cause.share, cause.kind, cause.value))
    return tuple(causes[:MAX_CAUSES])
