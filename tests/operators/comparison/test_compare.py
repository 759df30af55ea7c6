import numpy as np
import pytest
from msgspec.structs import replace

from openworld.operators.comparison.compare import compare
from openworld.schemas.comparison import Outcomes, Recorded
from openworld.schemas.outcome import Origin, Outcome, Score
from openworld.schemas.vector import coarse, from_coarse, unit

SUBJECTS = ["invoices", "refunds", "passwords", "parcels", "visas", "parking", "payroll", "contracts"]
CENTRES = unit(np.random.default_rng(0).normal(size=(len(SUBJECTS), 64)))


class Traffic:
    def __init__(self, seed=1):
        self.rng, self.count = np.random.default_rng(seed), 0

    def of(self, subject, count, rate, *, inferred=False, error=None, **fields):
        """New requests, of which exactly `rate` fail."""
        found = []
        for failed in self.rng.permutation(count) < round(rate * count):
            self.count += 1
            outcome = Outcome(
                **{"context": {}, "context_hash": "c"} | fields,
                id=str(self.count),
                time=0,
                text=f"sort out {subject} {self.count}",
                origin=Origin("test", self.count),
                error=error.format(self.count) if error and failed else None,
            )
            vector = unit(CENTRES[SUBJECTS.index(subject)] + 0.08 * self.rng.normal(size=64))
            found.append(
                Recorded(outcome, bool(failed) or (None if inferred else False), inferred, coarse(vector))
            )
        return found

    def usual(self, count=40, rate=0.1, subjects=SUBJECTS, **fields):
        return [each for subject in subjects for each in self.of(subject, count, rate, **fields)]


@pytest.fixture
def traffic():
    return Traffic()


def compared(before, after):
    return compare(Outcomes("old", before), Outcomes("new", after))


def named(changes):
    return [(change.kind, change.title) for change in changes]


def rerun(outcomes, failed=None, **fields):
    return [
        replace(
            each, outcome=replace(each.outcome, **fields), failed=each.failed if failed is None else failed
        )
        for each in outcomes
    ]


def test_halves_of_one_run_seldom_fail_the_check():
    failed = 0
    for seed in range(40):
        traffic = Traffic(seed)
        run = traffic.usual(20, tools=("search",)) + traffic.of("visas", 40, 0.6, error="no stamp")
        run = [run[n] for n in traffic.rng.permutation(len(run))]
        failed += compared(run[::2], run[1::2]).verdict in ("worse", "mixed")
    assert failed <= 2


def test_a_topic_that_breaks_under_a_flat_total_is_named_once(traffic):
    before = traffic.usual()
    after = traffic.of("refunds", 40, 0.8) + traffic.usual(rate=0, subjects=["invoices", *SUBJECTS[2:]])
    found = compared(before, after)
    (topic,) = found.worse
    assert (found.regressed, found.overall[0].verdict, topic.kind) == (True, "same", "topic")
    assert "refunds" in topic.title
    assert all("refunds" in each.text for each in topic.examples)
    assert 0 < topic.interval[0] < 0.7 < topic.interval[1]
    assert compared(before, after) == found
    assert "refunds" in compared(after, before).better[0].title


@pytest.mark.parametrize("was", [20, 0])
def test_more_of_a_hard_topic_is_no_regression(traffic, was):
    before, after = (
        traffic.usual(subjects=SUBJECTS[1:]) + traffic.of("invoices", n, 0.8) for n in (was, 200)
    )
    found = compared(before, after)
    assert found.overall[0].after.failure_rate > 2 * found.overall[0].before.failure_rate
    assert found.verdict == "same"


@pytest.mark.parametrize(("key", "verdict"), [("channel", "same"), ("model", "worse")])
def test_more_of_a_hard_attribute_is_a_regression_only_if_it_is_the_agents_own(traffic, key, verdict):
    before, after = (
        traffic.usual(n, 0.7, attributes={key: "hard"}) + traffic.usual(50 - n, attributes={key: "easy"})
        for n in (10, 40)
    )
    found = compared(before, after)
    assert found.verdict == verdict
    assert any("The mix of channel" in note for note in found.notes) == (key == "channel")


def test_a_broken_tool_is_named_with_its_error_and_not_as_the_topics_that_use_it(traffic):
    before, after = (
        traffic.usual(30) + traffic.usual(10, rate, tools=("pay",), error="HTTP 503 for order {}")
        for rate in (0, 0.9)
    )
    found = compared(before, after)
    assert sorted(named(found.worse)) == [("error", "HTTP 503 for order #"), ("tool", "pay")]
    rates = {change.kind: (change.before.failure_rate, change.after.failure_rate) for change in found.worse}
    assert rates == {"tool": (0, 0.9), "error": (0, 0.225)}


def test_a_topic_with_a_tool_of_its_own_is_not_named_again_in_part(traffic):
    def side(rate):
        refunds = traffic.of("refunds", 15, rate, tools=("pay",)) + traffic.of("refunds", 15, rate)
        moved = from_coarse([each.direction for each in refunds]) + CENTRES[0]
        near_invoices = [replace(each, direction=coarse(to)) for each, to in zip(refunds, moved, strict=True)]
        invoices = traffic.of("invoices", 20, rate, tools=("pay",))
        return traffic.usual(60, 0.05, SUBJECTS[2:]) + invoices + near_invoices

    before, after = side(0.05), side(0.9)
    assert sorted(change.kind for change in compared(before, after).worse) == ["tool", "topic"]


def test_one_attribute_that_got_worse_and_one_that_got_better_are_mixed(traffic):
    before, after = (
        traffic.usual(10, one, attributes={"lang": "de"})
        + traffic.usual(10, other, attributes={"lang": "fr"})
        for one, other in ((0.1, 0.7), (0.7, 0.1))
    )
    found = compared(before, after)
    assert found.verdict == "mixed"
    assert (named(found.worse), named(found.better)) == (
        [("attribute", "lang=de")],
        [("attribute", "lang=fr")],
    )


@pytest.mark.parametrize("changed", [{"id": "other"}, {"text": "reworded"}, {"context_hash": "staging"}])
def test_cases_pair_by_id_or_text_and_their_flips_are_listed(traffic, changed):
    passing, failing = traffic.usual(10, 0), traffic.of("visas", 1, 1)
    after = rerun(passing[:15], True, **changed) + rerun(passing[15:] + failing, False, **changed)
    found = compared(passing + failing, after)
    assert (found.verdict, found.after.paired_count) == ("worse", 81)
    assert [flip.before.id for flip in found.newly_failing] == [each.outcome.id for each in passing[:15]]
    assert [flip.before.id for flip in found.newly_passing] == [failing[0].outcome.id]
    assert found.overall[0].difference == pytest.approx(14 / 81, abs=1e-4)


def test_row_numbers_of_different_requests_do_not_pair():
    found = compared(Traffic(1).of("visas", 30, 0), Traffic(2).of("payroll", 30, 1))
    assert (found.before.paired_count, found.newly_failing, found.verdict) == (0, (), "unknown")


def test_one_person_who_retries_is_one_failure(traffic):
    before = traffic.usual(10, 0)
    before += before[:1] * 20
    assert compared(before, before[:80] + rerun(before[:1], True, session_id="s") * 40).verdict == "same"


def test_given_and_inferred_rates_are_never_added(traffic):
    before = traffic.usual(20, 0.5) + traffic.usual(10, 0.1, inferred=True)
    after = traffic.usual(4, 0.5) + traffic.usual(40, 0.1, inferred=True)
    found = compared(before, after)
    rates = {c.verdict_source: (c.before.failure_rate, c.after.failure_rate) for c in found.overall}
    assert (found.verdict, rates) == ("same", {"given": (0.5, 0.5), "inferred": (0.1, 0.1)})


@pytest.mark.parametrize(
    ("sides", "cause"),
    [
        (lambda t: (t.of("visas", 5, 0.2), t.of("visas", 5, 0.6)), "could have gone unseen"),
        (lambda t: (t.of("visas", 1, 0), t.of("visas", 1, 1)), "could have gone unseen"),
        (lambda t: (t.usual(), t.usual(rate=0.9, inferred=True)), "no verdicts of the same source"),
        (lambda t: [[replace(each, failed=None) for each in t.usual()]] * 2, "no outcome has a verdict"),
        (lambda t: (t.usual(10, 1), t.usual(40, 1)), "every outcome that was compared failed"),
    ],
)
def test_too_little_data_is_said(traffic, sides, cause):
    found = compared(*sides(traffic))
    assert (found.verdict, found.enough_data) == ("unknown", False)
    assert found.regressed
    assert cause in found.summary


def test_a_run_is_the_same_as_itself(traffic):
    run = traffic.usual(10)
    found = compared(run, run)
    assert (found.verdict, found.enough_data, found.overall[0].difference) == ("same", True, 0)


def sessions(traffic, bad_share, *, count=30):
    """Sessions of ten turns on any subject. A bad one fails most of its turns."""
    rng = traffic.rng
    return [
        each
        for number, rate in enumerate(np.where(rng.random(count) < bad_share, 0.8, 0.03))
        for subject in rng.choice(SUBJECTS, 10)
        for each in traffic.of(subject, 1, float(rng.random() < rate), session_id=f"s{number}")
    ]


@pytest.mark.parametrize("replayed", [False, True])
def test_sessions_that_fail_as_a_whole_seldom_fail_the_check(replayed):
    failed = 0
    for seed in range(40):
        traffic = Traffic(seed)
        before, after = sessions(traffic, 0.2), sessions(traffic, 0.2)
        if replayed:
            after = [replace(old, failed=new.failed) for old, new in zip(before, after, strict=True)]
        failed += compared(before, after).regressed
    assert failed <= 2


def test_more_bad_sessions_are_a_regression(traffic):
    assert compared(sessions(traffic, 0.1), sessions(traffic, 0.7)).verdict == "worse"


def test_two_sessions_a_side_cannot_tell(traffic):
    before, after = (
        traffic.usual(20, 0, session_id="a") + traffic.usual(20, rate, session_id="b") for rate in (0, 1)
    )
    assert compared(before, after).verdict == "unknown"


def test_a_session_id_that_names_the_whole_run_is_no_session(traffic):
    before, after = traffic.usual(session_id="run-1"), traffic.usual(rate=0.5, session_id="run-2")
    assert compared(before, after).verdict == "worse"


def unscored(outcomes):
    return [replace(each, failed=None, inferred=False) for each in outcomes]


@pytest.mark.parametrize("others", ["succeed", "answer", "say nothing"])
@pytest.mark.parametrize(("errors", "verdict"), [(4, "same"), (20, "worse")])
def test_errors_that_nobody_judged_count_among_the_other_runs(traffic, others, errors, verdict):
    def side(count):
        rest = traffic.usual(40 - count, 0, inferred=others == "answer")
        return traffic.usual(count, 1, error="Timeout") + (
            unscored(rest) if others == "say nothing" else rest
        )

    found = compared(side(4), side(errors))
    (overall,) = found.overall
    assert (found.verdict, overall.before.failure_rate) == (verdict, 0.1)


def test_a_log_that_marks_only_its_failures_is_compared_by_their_share(traffic):
    before, after = (traffic.usual(n, 1) + unscored(traffic.usual(40 - n)) for n in (2, 12))
    assert compared(before, after).verdict == "worse"


def test_traffic_that_loses_its_verdicts_cannot_tell(traffic):
    before, half = traffic.usual(), traffic.usual(20)
    for after in (
        Outcomes("new", half + unscored(traffic.usual(20))),
        Outcomes("new", half + traffic.usual(20, 1, inferred=True)),
        Outcomes("new", half, rejected_count=160),
    ):
        found = compare(Outcomes("old", before), after)
        assert (found.verdict, found.vanished) == ("unknown", ())
        assert "fell from 100% to 50%" in found.summary
    assert compared(before, half).verdict == "same"


def test_failing_cases_whose_judge_crashed_are_not_better(traffic):
    before = traffic.usual(rate=0.3)
    after = [replace(each, failed=None, inferred=True) if each.failed else each for each in before]
    found = compared(before, after)
    assert (found.verdict, len(found.lost_verdict), found.newly_passing) == ("unknown", 96, ())


def test_a_score_that_gives_no_verdict_is_not_a_clean_run(traffic):
    run = traffic.usual(rate=0, inferred=True)
    before, after = (rerun(run, outcome=Score(value)) for value in (0.45, 0.05))
    assert compared(before, after).verdict == "unknown"


def test_cases_with_no_ids_vanish_too_and_new_cases_are_welcome(traffic):
    run = traffic.usual()
    found = compared(run, rerun(run[1:], id="other"))
    assert (found.verdict, [each.id for each in found.vanished]) == ("unknown", [run[0].outcome.id])
    assert compared(run[:200], run).verdict == "same"


def test_a_broken_topic_is_found_in_traffic_that_is_searched_by_region(traffic):
    before = traffic.usual(250)
    after = traffic.usual(250, subjects=SUBJECTS[1:]) + traffic.of("invoices", 250, 0.4)
    assert "invoices" in compared(before, after).worse[0].title
