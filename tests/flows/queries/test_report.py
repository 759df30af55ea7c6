import pytest

from openworld.flows.queries.report import rate
from openworld.schemas.comparison import Rate


@pytest.mark.parametrize(
    ("failures", "outcomes", "shown"), [(25, 31, "80.6%"), (2, 32, "6.3%"), (0, 9, "0.0%")]
)
def test_a_rate_is_rounded_once_and_a_half_goes_up(failures, outcomes, shown):
    side = Rate(failure_count=failures, outcome_count=outcomes, failure_rate=round(failures / outcomes, 4))
    assert rate(side) == f"{shown} ({failures} of {outcomes})"
