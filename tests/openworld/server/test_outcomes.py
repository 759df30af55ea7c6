import os
import time

from openworld.flows.runtime import runner
from openworld.flows.state.folder import held_for_run
from openworld.schemas.base import digest
from openworld.schemas.commands import MarkKnown, MergeGaps, Receipt, UnmarkKnown
from openworld.schemas.events import SolutionWithdrawn
from openworld.schemas.solution import CreateManualLearning, Effect, Solution, Source
from openworld.schemas.time import utc
from openworld.schemas.update import Forgotten
from tests.flows.store import rows
from tests.flows.store.rows import CONTEXT, START
from tests.flows.traffic import PROJECTION
from tests.openworld.server.test_reading import get


def test_the_log_keeps_the_names_that_the_person_saw_until_a_user_is_forgotten(serve):
    api = serve()
    gaps = [rows.gap("aa11", title="refund"), rows.gap("bb22", title="return")]
    api.store.write([rows.update(1, gaps=gaps, outcomes=[rows.accepted(1, user_id="ann")])])
    api.store.queue(MergeGaps(context_hash=CONTEXT, gap_id="aa11", other_id="bb22"))
    api.store.write([rows.update(2, gaps=[rows.gap("aa11", title="money back")], removed=["bb22"])])
    assert get(api, "triage")["names"]["seen"] == {"1": {"aa11": "“refund”", "bb22": "“return”"}}
    api.store.write([rows.update(3, forgotten=[Forgotten((digest("ann"),), 1, ())])])
    assert get(api, "triage")["names"]["seen"] == {}


def test_a_mark_that_was_undone_on_another_page_of_the_log_does_not_stand(serve):
    api = serve()
    for kind, cluster_id in ((MarkKnown, "cc11"), (MarkKnown, "cc22"), (UnmarkKnown, "cc11")):
        api.store.queue(kind(context_hash=CONTEXT, cluster_id=cluster_id))
    api.store.write([rows.update(1, receipts=[Receipt(number) for number in (1, 2, 3)])])
    assert api.get("/api/triage?offset=1").json()["names"]["standing_marks"] == [2]


def learning(words, failures, **times):
    before = {"failures_before": 36, "outcomes_before": 40, "rate_before": 0.9}
    effect = Effect(**before, failures_after=failures, outcomes_after=40, rate_after=failures / 40)
    action = CreateManualLearning(words, words)
    return Solution(
        id="s1", description="", action=action, confidence=0.6, source=Source.TEMPLATE, effect=effect, **times
    )


def test_both_attempts_of_a_solution_are_kept_and_its_learning_is_searched(serve):
    api = serve()
    first, second = (
        learning("Apologise", 38, withdrawn_at=utc(START)),
        learning("Use vouchers", 4, applied_at=utc(START)),
    )
    ended = SolutionWithdrawn(
        event_id="e", context_hash=CONTEXT, sequence=1, time=utc(START), gap_id="aa11", solution=first
    )
    api.store.write([rows.update(1, gaps=[rows.gap("aa11", solutions=(second,))], events=[ended])])
    attempts = get(api, "gaps/aa11")["attempts"]
    assert [(each["solution"]["action"]["draft"], each["result"]) for each in attempts] == [
        ("Use vouchers", "It helped: 90% failed before, and 10% with it."),
        ("Apologise", "It did not help: 90% failed before, and 95% with it."),
    ]
    assert get(api, "solutions")["items"][0]["attempts"] == attempts
    assert api.get("/api/gaps?q=the vouchers").json()["total"] == 1


def test_a_quiet_gap_comes_after_a_live_one(serve):
    api = serve()
    quiet = rows.gap("aa11", expected_rate=1.0, failure_rate_interval=(0.0, 1.0))
    api.store.write([rows.update(1, gaps=[quiet, rows.gap("bb22", expected_rate=0.9)])])
    assert [each["id"] for each in get(api, "gaps")["items"]] == ["bb22", "aa11"]


def test_a_job_that_holds_the_state_and_saves_nothing_is_stalled(serve):
    api = serve()
    runner.run([], state=api.state, config=PROJECTION)
    (log := api.state / "recovery/part-0.sqlite3-wal").write_bytes(b"saved")
    with held_for_run(api.state):
        assert get(api, "status")["stalled_since"] is None
        for file in log.parent.iterdir():
            os.utime(file, (time.time() - 60,) * 2)
        assert get(api, "status")["stalled_since"]
    assert get(api, "status")["stalled_since"] is None


def test_a_refusal_is_in_plain_words(serve):
    api = serve()
    assert "must not be blank" in api.post("/api/gaps/aa11/rename", json={"title": " "}).json()["error"]
    assert "must be a time such as" in api.get("/api/outcomes?since=yesterday").json()["error"]


def test_a_fault_of_a_whole_body_names_no_argument_of_the_route(serve):
    answer = serve().post("/api/gaps/aa11/rename", json={"tile": "x"})
    assert (answer.status_code, answer.json()) == (400, {"error": "Object contains unknown field `tile`"})
