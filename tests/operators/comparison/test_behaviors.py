import numpy as np
import pytest

from openworld.schemas.outcome import Step
from tests.operators.comparison.test_compare import SUBJECTS, Traffic, compared, named, rerun, unscored

SKIP = "calls handle_refunds without check_policy"


def agent(traffic, *, skips=0.02, harm=0.8, count=100, notifies=0.5, broken=(), **fields):
    """Each subject has a tool of its own. The check is skipped only on refunds."""
    rng, runs = traffic.rng, []
    for subject in SUBJECTS:
        for number in rng.permutation(count):
            skipped = subject == "refunds" and number < round(skips * count)
            tools = ["check_policy"] * (not skipped) + [f"handle_{subject}"]
            tools += ["notify"] * (rng.random() < notifies)
            failed = rng.random() < (0.8 if subject in broken else harm if skipped else 0.1)
            runs += traffic.of(subject, 1, float(failed), tools=tuple(tools), **fields)
    return runs


def subjects(changes):
    return [change.behavior.subject for change in changes]


@pytest.fixture
def traffic():
    return Traffic()


def test_a_skipped_check_that_fails_is_one_finding_in_place_of_its_tool_and_topic(traffic):
    before, after = agent(traffic), agent(traffic, skips=0.6)
    found = compared(before, after)
    title = f"now {SKIP} in 60% of the runs that call handle_refunds, up from 2%"
    assert (found.verdict, named(found.worse), found.changed) == ("worse", [("behavior", title)], ())
    shift = found.worse[0].behavior
    assert (shift.share_before, shift.share_after, shift.with_it.outcome_count) == (0.02, 0.6, 62)
    assert shift.with_it.failure_rate > 0.7 > 0.2 > shift.without_it.failure_rate
    skipped = {e.outcome.id for e in after if e.failed and "check_policy" not in e.outcome.tools}
    assert set() < {each.id for each in found.worse[0].examples} <= skipped

    mended = compared(after, before)
    assert (mended.verdict, subjects(mended.better)) == ("better", [SKIP])
    assert mended.better[0].title.endswith("down from 60%")


def test_a_harmless_change_is_reported_and_passes_the_check(traffic):
    found = compared(agent(traffic), agent(traffic, skips=0.6, harm=0.1))
    assert (found.verdict, found.regressed, subjects(found.changed)) == ("same", False, [SKIP])
    assert "acts differently" in found.summary


def test_two_changes_are_two_findings(traffic):
    found = compared(agent(traffic), agent(traffic, skips=0.6, notifies=0.9))
    assert (subjects(found.worse), subjects(found.changed)) == ([SKIP], ["calls notify"])


def test_a_change_is_not_blamed_for_a_topic_that_broke_beside_it(traffic):
    found = compared(agent(traffic), agent(traffic, notifies=0.9, broken=["visas"]))
    assert sorted(change.kind for change in found.worse) == ["tool", "topic"]
    assert subjects(found.changed) == ["calls notify"]


def test_a_behavior_does_not_hide_another_regression(traffic):
    found = compared(agent(traffic), agent(traffic, skips=0.6, broken=["visas"]))
    assert found.worse[0].behavior.subject == SKIP
    assert ("tool", "handle_visas") in named(found.worse)


def test_behaviors_are_compared_without_verdicts(traffic):
    found = compared(unscored(agent(traffic)), unscored(agent(traffic, skips=0.6)))
    assert (found.verdict, subjects(found.changed)) == ("unknown", [SKIP])
    assert found.changed[0].after.failure_rate is None


def test_given_and_inferred_runs_report_one_change_once(traffic):
    before, after = (agent(traffic, skips=n) + agent(traffic, skips=n, inferred=True) for n in (0.02, 0.6))
    found = compared(before, after)
    assert subjects(c for c in (*found.worse, *found.changed) if c.behavior) == [SKIP]


def test_more_requests_that_need_a_tool_are_no_change_of_behavior(traffic):
    before, after = agent(traffic, count=50), agent(traffic, count=50)
    after += [each for each in agent(traffic, count=200) if "visas" in each.outcome.text]
    assert compared(before, after).changed == ()


def test_a_side_that_records_no_steps_has_not_stopped_calling_tools(traffic):
    assert compared(agent(traffic), rerun(agent(traffic), tools=None)).changed == ()


def test_retries_after_an_error_leave_the_finding_to_the_tool(traffic):
    def side(rate):
        paying = traffic.usual(15, rate, error="HTTP 503 for order {}")
        retried = [rerun([each], tools=("pay",) * (1 + each.failed))[0] for each in paying]
        return traffic.usual(30, tools=("search",)) + retried

    found = compared(side(0.05), side(0.6))
    assert sorted(change.kind for change in found.worse) == ["error", "tool"]
    assert subjects(found.changed) == ["calls pay more than once"]


@pytest.mark.parametrize(
    ("steps", "subject"),
    [
        ([Step("send"), Step("check", '{"mode": "full"}', result="[1]")], "calls send before check"),
        ([Step("check", '{"mode": "quick"}', result="[1]"), Step("send")], "calls check with mode="),
        ([Step("check", '{"mode": "full"}', result="[]"), Step("send")], "gets nothing from check"),
    ],
)
def test_orders_arguments_and_results_are_compared_case_by_case(traffic, steps, subject):
    before = rerun(traffic.usual(10), steps=(Step("check", '{"mode": "full"}', result="[1]"), Step("send")))
    (change,) = compared(before, rerun(before[:30], steps=tuple(steps)) + before[30:]).changed
    assert change.behavior.subject.startswith(subject)


def test_an_unchanged_agent_is_seldom_said_to_act_differently():
    reported = 0
    for seed in range(30):
        run = agent(Traffic(seed), skips=0.3, count=40)
        run = [run[n] for n in np.random.default_rng(seed).permutation(len(run))]
        found = compared(run[::2], run[1::2])
        reported += any(change.behavior for change in (*found.worse, *found.better, *found.changed))
    assert reported <= 1
