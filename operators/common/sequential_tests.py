"""Sequential tests for the two ways back: recovery, and relapse after it.

Each is a CUSUM of the log-likelihood ratio between "fails at the baseline" and "fails as it did".
It starts over whenever the evidence is used up, so a long past cannot drown a change.
"""

from math import log

from msgspec import Struct, field

from openworld.operators.common.member import Member
from openworld.operators.common.sessions import Sessions

# Log-odds that settle a trial. A wrong verdict then takes about e**10 outcomes to come by chance.
PROOF = 10.0
MIN_BASELINE = 0.05  # below this, one stray failure would weigh too much
# The failing rate is taken as at most this, so one success never proves much: nine in a row do.
RECOVERY_RATE = 0.7
RELAPSE_RATE = 0.9
CHANGE = 2.5  # the least factor by which the odds of failure are taken to fall or rise
REDRAWN = 0.2  # a gap that gains or loses this share of its failures has another rate


def _log_odds_of_failing(failed: bool, healthy: float, failing: float) -> float:
    return log(failing / healthy) if failed else log((1 - failing) / (1 - healthy))


def _times_odds(rate: float, factor: float) -> float:
    return rate * factor / (1 - rate + rate * factor)


class Recovery(Struct):
    score: float = 0.0
    rate: float = 1.0  # the gap's failure rate when this run of successes began
    failures: int | None = None  # the gap's then, and the run's since

    @property
    def proven(self) -> bool:
        return self.score >= PROOF

    def follow(self, failures: int, *, failed: bool) -> None:
        """Start over if the gap has been redrawn: a milder part that it takes in is no recovery.

        `failures` is the gap's count, with the outcome that is about to be added.
        """
        expected = failures if self.failures is None else self.failures + failed
        if abs(failures - expected) > REDRAWN * expected:
            self.score = 0.0
        self.failures = expected if self.score else failures

    def add(self, *, failed: bool, baseline: float, rate: float) -> None:
        if self.score == 0:
            self.rate = rate
        failing = min(max(self.rate, 2 * MIN_BASELINE), RECOVERY_RATE)
        # A gap has not recovered when the rest has come to fail as much: its own odds must fall.
        healthy = min(max(baseline, MIN_BASELINE), _times_odds(failing, 1 / CHANGE))
        step = _log_odds_of_failing(failed, healthy, failing)
        self.score = max(0.0, self.score - step)

    def add_exposed(self, *, failed: bool, rate: float) -> None:
        """For an error, which must stop: only an unbroken run counts, and must rule out half its `rate`."""
        self.score = 0.0 if failed else self.score - log(1 - min(rate, RECOVERY_RATE) / 2)


class Relapse(Struct):
    """The outcomes of a resolved gap that are later than its resolution."""

    score: float = 0.0
    count: int = 0  # failures in the present run, or unscored requests for a gap made from a cluster
    sessions: Sessions = field(default_factory=Sessions)
    onset: float = 0.0

    @property
    def proven(self) -> bool:
        return self.score >= PROOF

    def add(
        self, member: Member, *, baseline: float, rate: float, say: int, floor: float = MIN_BASELINE
    ) -> None:
        """Past `say` of them, a session's failures are retries. `floor` is the least healthy rate."""
        if member.failed is not False:
            if self.sessions.outcomes_in(member.session) >= say:
                return
            self.onset = min(self.onset, member.time) if self.count else member.time
            self.count += 1
            self.sessions.add(member.session)
        if member.failed is None:
            return
        healthy = min(max(baseline, floor), RELAPSE_RATE)
        failing = max(min(rate, RELAPSE_RATE), _times_odds(healthy, CHANGE))
        self.score += _log_odds_of_failing(member.failed, healthy, failing)
        if self.score <= 0:
            self.score, self.count, self.sessions = 0.0, 0, Sessions()
