"""The errors, tools, releases, strategies, learnings and attributes that go with a gap's latest failures."""

from collections import Counter
from collections.abc import Collection, Sequence

from openworld.operators.candidates.traits import NEARLY_ALL
from openworld.operators.common.member import Member, Trait, shares
from openworld.operators.common.rates import wilson
from openworld.operators.common.shares import rounded
from openworld.operators.gaps.contrasts import FEWEST, Runs
from openworld.operators.gaps.tracked import TrackedGap
from openworld.schemas.gap import Cause, CauseKind, Kind

MIN_EXCESS = 0.15  # over the share elsewhere. Less may be real, but would not explain a gap
MAX_CAUSES = 8


def find_causes(gap: TrackedGap) -> tuple[Cause, ...]:
    """Return the traits that are clearly more common here than elsewhere, most telling first."""
    causes = [each for each in _standing_out(gap) if (each.kind, each.value) not in gap.story.bystanders]
    return tuple(causes[:MAX_CAUSES])


def _standing_out(gap: TrackedGap) -> list[Cause]:
    failures, causes = gap.latest_failures, []
    for (kind, value), count in Counter(trait for member in failures for trait in member.traits).items():
        share, baseline = count / len(failures), gap.story.elsewhere.get((kind, value), 0.0)
        if count > 1 and share - baseline >= MIN_EXCESS and wilson(count, len(failures))[0] > baseline:
            causes.append(
                Cause(kind=kind, value=value, share=rounded(share), baseline_share=rounded(baseline))
            )
    return sorted(causes, key=lambda cause: (cause.baseline_share - cause.share, cause.kind, cause.value))


def has_unjudged_cause(gap: TrackedGap) -> bool:
    """Say whether a trait stands out that was not there when the story was last told."""
    judged, members = gap.story.elsewhere, gap.evidence.members
    if not members or all(trait in judged for trait in members[-1].traits):
        return False
    return any((cause.kind, cause.value) not in judged for cause in _standing_out(gap))


def bystanders(
    gap: TrackedGap, own: Collection[Trait], runs: Runs, successes: Sequence[Member], others: Sequence[Member]
) -> list[Trait]:
    """Return the traits of its failures that explain nothing. `own` are those that define the gap."""
    failures, other_failures = gap.latest_failures, [member for member in others if member.failed]
    counts = Counter(trait for member in failures for trait in member.traits)
    errors = (trait for trait in counts if trait[0] is CauseKind.ERROR and trait not in own)
    harmless = {trait[1] for trait in errors if _is_got_past(trait, runs, others)}
    raised = Counter(
        tool
        for member in failures
        for tool in dict.fromkeys(by for error, by in member.error_tools if error not in harmless)
    )
    when_it_works = shares(successes) if len(successes) >= FEWEST else {}
    has_release = any(kind is CauseKind.RELEASE for kind, _ in counts)
    bad_releases = [contrast.worse for contrast in runs.bad_releases()] if has_release else []

    def explains(trait: Trait) -> bool:
        kind, value = trait
        if kind is CauseKind.RELEASE:
            return trait in bad_releases
        if kind is CauseKind.ERROR and value in harmless:
            return False
        if kind is CauseKind.TOOL and raised:
            usually_errs = 2 * raised[value] > counts[trait]
            if usually_errs or gap.story.kind is Kind.ERROR:
                return usually_errs
        having, lacking = runs.sides(trait)
        if kind is CauseKind.ERROR:
            shared = sum(trait in member.traits for member in other_failures)
            is_catch_all = shared >= max(FEWEST, NEARLY_ALL * len(other_failures))
            return not is_catch_all and (having.exceeds(lacking) or 2 * having.counts.rate >= 1)
        if when_it_works.get(trait, 0.0) >= counts[trait] / len(failures):
            return False
        # Where a topic has no runs without it, all that is known is that it is rarer elsewhere.
        return having.exceeds(lacking) or (lacking.sampled < FEWEST and gap.story.kind is Kind.TOPIC)

    return [trait for trait in counts if trait not in own and not explains(trait)]


def _is_got_past(error: Trait, runs: Runs, others: Sequence[Member]) -> bool:
    """Other runs mostly get past the error, and the gap's runs fail about as often without it."""
    met = [bool(member.failed) for member in others if error in member.traits]
    if len(met) < FEWEST or 2 * sum(met) >= len(met):
        return False
    having, lacking = runs.sides(error)
    return lacking.sampled >= FEWEST and not having.exceeds(lacking)
