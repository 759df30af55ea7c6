"""State that a release wrote opens whole, and work goes on from it. Only commands and HTTP are used."""

import json
from contextlib import closing

import pytest

from openworld.flows.privacy import Redactor
from openworld.schemas.config import PrivacyConfig
from openworld.schemas.knowledge import Salts
from tests.flows.kafka.broker import MockBroker
from tests.released import scenario
from tests.released.deployment import READINGS, RELEASES, Deployment, go_on, unpack
from tests.released.scenario import (
    BILLING,
    FAILING,
    FAULTY,
    PRIVATE,
    RESEARCH,
    SUPPORT,
    USER,
    WORDS,
    Traffic,
    lines,
)

# What a person has seen or decided of a gap. How the detector arrives at it may change.
LASTING = ("status", "title", "context", "failure_count", "first_seen", "confirmed_at", "snooze", "regressed")
WAITING_TRACES = 1  # the end of any run's input makes an outcome of it
MORE_FAILURES = {
    "confirmed": 4,
    "dismissed": 12,
    "snoozed": 12,
    "absorbed": 4,
    "renamed": 4,
    "split": 3,
    "split-off": 5,
    "resolved": 14,
    "monitoring": 10,
}


@pytest.fixture(scope="module")
def new_store_url():
    """Makes an empty store and returns its URL. None is SQLite: the integration tests override this."""
    return lambda: None


@pytest.fixture(scope="module", params=RELEASES)
def release(request):
    return request.param


@pytest.fixture(scope="module")
def restore(tmp_path_factory, new_store_url, release):
    """Returns a new copy of the release's deployment, with what the release said of it as `noted`."""

    def copy():
        folder, url = tmp_path_factory.mktemp("released"), new_store_url()
        deployment = Deployment(folder, url)
        noted = json.dumps(unpack(folder, url, release))
        deployment.noted = json.loads(noted.replace(scenario.SECRET, "[secret]"))
        deployment.ids = deployment.noted["ids"]
        return deployment

    return copy


@pytest.fixture(scope="module")
def untouched(restore):
    return restore()


@pytest.fixture(scope="module")
def resumed(restore):
    """After a run that had every context decode its state and write all of it to the store anew."""
    deployment = restore()
    traffic = Traffic("new", deployment.noted["time"])
    contexts = [SUPPORT, BILLING, RESEARCH, *(FAULTY[name] for name in FAULTY if name in deployment.ids)]
    deployment.added = [traffic.outcome("balance", True, context) for context in contexts]
    go_on(deployment, deployment.added)
    return deployment


@pytest.fixture(scope="module")
def continued(restore):
    """After more failures on the old topics, and the partners of what was waiting."""
    deployment = restore()
    traffic = Traffic("new", deployment.noted["time"])
    records = [
        scenario.root_span(),
        {"id": "awaits-its-score", "success": False},
        traffic.outcome("parcel", None, id="awaits-its-outcome"),
        traffic.outcome("parcel", True, tools=["find_order", "track_order"]),
        json.loads((deployment.folder / "log.jsonl").read_text().partition("\n")[0]),  # a repeat
    ]
    for topic, count in MORE_FAILURES.items():
        records += traffic.failures(topic, count)
    records += [traffic.outcome("unscored", None, RESEARCH) for _ in range(3)]
    records += traffic.routine(5, BILLING, success=False)
    go_on(deployment, records)
    deployment.outcomes = {each["id"]: each for each in deployment.export("outcomes")}
    return deployment


def cut_to(old, new):
    """Return `new` without the fields that were added since `old`."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: cut_to(old[name], new[name]) for name in old if name in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(cut_to, old, new))
    return new


def old_gaps(deployment):
    return {gap["id"]: gap for gap in deployment.noted["readings"]["gaps list --all"]}


def lasting(gaps):
    return {id_: {name: gap[name] for name in LASTING} for id_, gap in gaps.items()}


def test_the_stored_state_holds_a_gap_of_every_status(untouched):
    gaps, ids = untouched.gaps(), untouched.ids
    statuses = {topic: gaps[id_]["status"] for topic, id_ in ids.items() if topic != "absorbed"}
    unconfirmed = {topic: status for topic, status in statuses.items() if status != "confirmed"}
    assert statuses.keys() >= {*FAILING, "split-off", "outage", "unscored"} - {"absorbed"}
    assert unconfirmed == {
        "dismissed": "dismissed",
        "snoozed": "dismissed",
        "resolved": "resolved",
        "monitoring": "monitoring",
    }


@pytest.mark.parametrize("release", RELEASES[1:], indirect=True)
def test_gaps_keep_their_kind_and_subject(resumed):
    gaps, ids = resumed.gaps(), resumed.ids
    assert {name: (gaps[ids[name]]["kind"], gaps[ids[name]]["subject"]) for name in FAULTY} == {
        "error": ("error", "Upstream quota # exceeded"),
        "tool": ("tool", "fetch_rates"),
        "attribute": ("attribute", "model=small"),
        "inferred": ("topic", None),
    }


@pytest.mark.parametrize("command", READINGS)
def test_reading_commands_say_what_the_release_said(untouched, command):
    said = untouched.noted["readings"][command]
    assert said
    assert cut_to(said, untouched.read(*command.split())) == said


def test_the_outcomes_export_as_they_did(untouched):
    exported = untouched.noted["outcomes"]
    assert cut_to(exported, untouched.export("outcomes")) == exported


def test_advice_and_search_work_before_any_run(untouched):
    assert_same_advice(untouched)
    assert untouched.read("search", WORDS["confirmed"])[0]["gap_id"] == untouched.ids["confirmed"]


def test_advice_is_the_same_after_a_run(resumed):
    assert_same_advice(resumed, "known", "gap", "applied", "out_of_scope")


@pytest.mark.parametrize("release", RELEASES[:1], indirect=True)
def test_risk_starts_as_null_and_is_learned_from_new_outcomes(restore):
    deployment = restore()
    traffic = Traffic("new", deployment.noted["time"])
    questions = [{"text": WORDS[topic], "context": SUPPORT} for topic in ("balance", "confirmed")]
    with deployment.serving() as client:
        assert [client.post("/api/advice", json=each).json()["risk"] for each in questions] == [None, None]
        go_on(deployment, traffic.failures("confirmed", 30))
        healthy, failing = (client.post("/api/advice", json=each).json()["risk"] for each in questions)
    assert healthy < 0.2 < 0.6 < failing


def assert_same_advice(deployment, *fields):
    given = deployment.noted["advice"]
    assert given["applied"]["applied"]
    assert given["balance"]["known"]
    with deployment.serving() as client:
        for topic, whole in given.items():
            old = {name: whole[name] for name in fields or whole}
            new = client.post("/api/advice", json={"text": WORDS[topic], "context": SUPPORT}).json()
            if "novelty" in old:  # b9c13b7 also leaned it towards the nearer mean, by up to 15%
                assert new["novelty"] == pytest.approx(old.pop("novelty"), rel=0.18), topic
            assert cut_to(old, new) == old, topic


def test_a_run_keeps_every_gap_with_its_id_decision_title_and_count(resumed):
    assert lasting(resumed.gaps()) == lasting(old_gaps(resumed))
    assert resumed.alerts == []


def test_a_run_keeps_the_applied_solution(resumed):
    def applied(gaps):
        solutions = gaps[resumed.ids["applied"]]["solutions"]
        return [(each["id"], each["action"], each["applied_at"]) for each in solutions if each["applied_at"]]

    assert applied(resumed.gaps()) == applied(old_gaps(resumed)) != []


@pytest.mark.parametrize("command", ["novelty fingerprints", "novelty clusters", "patterns list"])
def test_a_run_keeps_what_was_learned(resumed, command):
    kept = {each["id"] for each in resumed.read(*command.split())}
    assert kept >= {each["id"] for each in resumed.noted["readings"][command]}


def test_a_run_raises_the_folder_above_what_the_release_opens(untouched, resumed):
    old, new = (json.loads((each.state / "manifest.json").read_text()) for each in (untouched, resumed))
    old.pop("infers", None)
    assert old.pop("version") < new.pop("version")
    assert cut_to(old, new) == old


@pytest.mark.parametrize("release", RELEASES[1:], indirect=True)
def test_no_byte_is_left_of_a_secret_that_today_s_rules_hide(restore):
    def holding(deployment):
        files = [each for each in deployment.state.rglob("*") if each.is_file()]
        return [each.name for each in files if b"tr0ub4dor" in each.read_bytes().lower()]

    deployment = restore()
    assert holding(deployment)
    for dataset in ("outcomes", "gaps", "events"):  # even before any run
        assert "tr0ub4dor" not in deployment.do("export", dataset, "--format", "jsonl").lower()
    assert deployment.read("gaps", "list", "--all", "--search", "tr0ub4dor") == []
    go_on(deployment, [])
    assert holding(deployment) == []


@pytest.mark.parametrize("release", RELEASES[1:], indirect=True)
def test_a_context_and_a_user_keep_their_pseudonyms_and_new_ones_are_salted(restore):
    deployment, unsalted = restore(), Redactor(PrivacyConfig(), Salts(""))
    traffic = Traffic("new", deployment.noted["time"])
    contexts = {each["context_hash"] for each in deployment.noted["outcomes"]}
    reject = {"text": 7, "users": [USER, "new@x.com"]}
    go_on(deployment, [traffic.outcome("room", True, PRIVATE, user_id=USER), reject])
    [added] = [each for each in deployment.export("outcomes") if "/new/" in each["id"]]
    assert added["context_hash"] in contexts
    [kept] = [each["record"] for each in deployment.read("rejects") if "users" in each["record"]]
    known, new = json.loads(kept)["users"]
    assert known == unsalted.name(USER)
    assert new.startswith("email-")
    assert new != unsalted.name("new@x.com")
    assert "removed 13 outcomes" in deployment.do("forget", "--user", USER)


def test_old_rejects_and_events_have_all_of_today_s_fields(untouched):
    with untouched.serving() as client:
        assert all(each["rejected_at"] for each in client.get("/api/rejects").json()["items"])
    changes = [each for each in untouched.read("history") if each["type"] == "gap_status_changed"]
    assert changes
    assert all(each["kind"] for each in changes)


def test_a_run_closes_the_folder_to_other_users(resumed):
    paths = [resumed.state, *resumed.state.rglob("*")]
    assert [each.name for each in paths if each.stat().st_mode & 0o077] == []


def test_new_records_are_judged_by_today_s_rules(restore):
    deployment = restore()
    traffic = Traffic("new", deployment.noted["time"])
    steps = [{"tool": "pay", "error": "HTTP 503"}, {"tool": "pay"}]
    records = [
        traffic.outcome("balance", None, id="refused", response="I'm sorry, but I can't help with that."),
        traffic.outcome("balance", None, id="recovered", response="It is paid.", steps=steps),
    ]
    go_on(deployment, records)
    failed = {each["id"]: each["failed"] for each in deployment.export("outcomes")}
    assert (failed["refused"], failed["recovered"]) == (True, None)


def test_a_file_is_not_read_twice(resumed):
    total = len((resumed.folder / "log.jsonl").read_text().splitlines())
    counts = {name: resumed.summary[name] for name in ("accepted", "skipped", "repeated", "rejected")}
    new = len(resumed.added)
    assert counts == {"accepted": new + WAITING_TRACES, "skipped": total - new, "repeated": 0, "rejected": 0}


def test_an_old_outcome_that_comes_again_counts_once(continued):
    assert continued.summary["repeated"] == 1


@pytest.mark.parametrize("topic", MORE_FAILURES)
def test_more_failures_go_to_the_gap_that_the_release_opened(continued, topic):
    gap_id = continued.ids["merged" if topic == "absorbed" else topic]
    new = [each["gap_id"] for id_, each in continued.outcomes.items() if id_.startswith(f"{topic}/new/")]
    assert new == [gap_id] * MORE_FAILURES[topic]
    assert continued.gaps()[gap_id]["failure_count"] == old_gaps(continued)[gap_id]["failure_count"] + len(
        new
    )


def test_the_outage_and_the_unscored_gap_go_on_and_no_gap_is_added(continued):
    gaps, old, ids = continued.gaps(), old_gaps(continued), continued.ids
    assert gaps.keys() == old.keys()
    assert gaps[ids["outage"]]["failure_count"] == old[ids["outage"]]["failure_count"] + 5
    unscored = [each["gap_id"] for id_, each in continued.outcomes.items() if id_.startswith("unscored/new/")]
    assert unscored == [ids["unscored"]] * 3


def test_only_what_is_new_raises_an_alert(continued):
    ids = continued.ids
    news = [("gap.regressed", ids["resolved"]), ("gap.confirmed", ids["monitoring"])]
    assert sorted(continued.alerts) == sorted(news)


def test_decisions_hold_through_more_failures(continued):
    gaps, ids = continued.gaps(), continued.ids
    assert gaps[ids["dismissed"]]["status"] == gaps[ids["snoozed"]]["status"] == "dismissed"
    assert gaps[ids["renamed"]]["title"] == "Bicycle repairs"
    assert (gaps[ids["resolved"]]["status"], gaps[ids["resolved"]]["regressed"]) == ("confirmed", True)
    assert continued.read("gaps", "show", ids["absorbed"])["id"] == ids["merged"]


def test_waiting_spans_and_scores_meet_their_partners(continued):
    [trace] = [each for each in continued.outcomes.values() if each["text"] == scenario.SPAN_REQUEST]
    assert (trace["failed"], trace["error"]) == (True, "No watering can")
    assert continued.outcomes["awaits-its-outcome"]["failed"] is True
    assert continued.outcomes["awaits-its-score"]["failed"] is True
    assert (continued.summary["waiting_scores"], continued.summary["rejected"]) == (0, 0)


def test_a_pattern_goes_on_counting(continued):
    def workflows(patterns):
        return [(each["id"], each["occurrences"]) for each in patterns if each["tools"]]

    [(pattern_id, count)] = workflows(continued.noted["readings"]["patterns list"])
    assert workflows(continued.read("patterns", "list")) == [(pattern_id, count + 1)]


def test_an_event_file_is_continued(untouched, continued):
    old, new = ((each.folder / "gap-events.jsonl").read_text() for each in (untouched, continued))
    ids = [json.loads(line)["event_id"] for line in new.splitlines()]
    assert new.startswith(old)
    assert len(ids) == len(set(ids)) > len(old.splitlines())


def test_triage_works_before_any_run_and_repeats_no_old_command(restore):
    deployment = restore()
    deployment.do("gaps", "dismiss", deployment.ids["confirmed"])
    deployment.do("gaps", "rename", deployment.ids["absorbed"], "Paperwork")
    expected = lasting(old_gaps(deployment))
    expected[deployment.ids["confirmed"]]["status"] = "dismissed"
    expected[deployment.ids["merged"]]["title"] = "Paperwork"
    assert lasting(deployment.gaps()) == expected


def test_a_kafka_topic_is_read_from_its_stored_offset(restore):
    deployment = restore()
    old = (deployment.folder / "messages.jsonl").read_text()
    new = lines(Traffic("new", deployment.noted["time"]).routine(4, {"agent": "kafka"}))
    with closing(MockBroker()) as broker:
        broker.set_cluster_id(scenario.CLUSTER_ID)
        broker.create(scenario.TOPIC, 1)
        broker.send(scenario.TOPIC, (old + new).splitlines())
        summary = deployment.read("run", broker.url(scenario.TOPIC))
    assert (summary["accepted"], summary["skipped"], summary["repeated"]) == (4 + WAITING_TRACES, 10, 0)


def test_the_knowledge_file_imports(untouched, new_store_url, tmp_path):
    other, readings = Deployment(tmp_path, new_store_url()), untouched.noted["readings"]
    other.do("knowledge", "import", untouched.folder / "knowledge.parquet")
    assert len(other.read("novelty", "fingerprints")) == len(readings["novelty fingerprints"])
    titles = sorted(each["title"] for each in other.read("patterns", "list"))
    assert titles == sorted(each["title"] for each in readings["patterns list"])

    traffic = Traffic("elsewhere", untouched.noted["time"])
    go_on(other, traffic.routine(60) + traffic.failures("dismissed", 14) + traffic.failures("renamed", 14))
    gaps = {gap["status"]: gap for gap in other.gaps().values()}
    assert gaps.keys() == {"dismissed", "confirmed"}
    assert gaps["confirmed"]["title"] == "Bicycle repairs"
    assert other.alerts == [("gap.confirmed", gaps["confirmed"]["id"])]
