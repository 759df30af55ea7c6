"""What lists say of the things that they refer to: names, times, contexts and order."""

import time
from datetime import datetime

import pytest
from msgspec.structs import replace

from openworld.flows.privacy.posted_records import BatchCodec
from openworld.schemas.commands import ApplySolution, Receipt, RenameGap
from openworld.schemas.config import InputConfig
from openworld.schemas.events import ClusterChange, ClusterUpdated, NoveltyDetected
from openworld.schemas.gap import Status
from openworld.schemas.novelty import Response, Result
from openworld.schemas.time import utc
from openworld.schemas.update import Group, Membership, Merge
from tests.flows.store import rows
from tests.flows.store.rows import CONTEXT, START
from tests.flows.traffic import PROJECTION
from tests.openworld.server.serving import serving
from tests.openworld.server.test_reading import OTHER, get, listed


def fill(store):
    def header(sequence):
        return {"event_id": f"e{sequence}", "context_hash": CONTEXT, "sequence": sequence, "time": utc(START)}

    about = {"context_hash": CONTEXT, "gap_id": "aa11"}
    for title, command in {
        "refund": RenameGap(**about, title="first"),
        "first": RenameGap(**about, title="second"),
        "second": ApplySolution(**about, solution_id="s1"),
    }.items():
        store.write([rows.update(1, full=True, gaps=[rows.gap("aa11", title=title)])])
        store.queue(command)
    scored = {"result": Result.NOVEL_CLUSTERED, "novelty": 0.5, "response": Response.MONITOR}
    ended = {"member_count": 1, "density": 1.0, "change": ClusterChange.GRADUATED}
    first = rows.update(
        1,
        full=True,
        day=5,
        gaps=[rows.gap("aa11", title="second", detected_title="refund", solutions=(rows.solution("s1"),))],
        clusters=[rows.cluster("cc11", gap_id="aa11")],
        outcomes=[rows.accepted(number, day=day) for number, day in enumerate([3, 1, 5, 2], 1)],
        memberships=[
            *(Membership(Group.GAP, number, "aa11") for number in (1, 2)),
            *(Membership(Group.CLUSTER, number, "cc11") for number in (1, 2)),
            Membership(Group.CLUSTER, 4, "cc99"),
        ],
        events=[
            rows.event(1, gap_id="dead", title="return parcel"),
            rows.event(2, merged_id="dead"),
            NoveltyDetected(**header(3), outcome_id="o2", cluster_id="cc11", **scored),
            ClusterUpdated(**header(4), cluster_id="cc99", **ended),
        ],
        merges=[Merge(Group.GAP, "dead", "aa11")],
        receipts=[Receipt(number) for number in (1, 2, 3)],
    )
    later = rows.update(2, day=5, memberships=[Membership(Group.GAP, n, "aa11") for n in (3, 4)])
    quiet = rows.gap("ee55", context_hash=OTHER, status=Status.MONITORING)
    store.write([first, later, rows.update(1, context_hash=OTHER, gaps=[quiet])])


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("state")) as client:
        fill(client.store)
        yield client


def test_events_come_with_words_for_their_ids_and_tell_what_is_gone(api):
    names = get(api, "events")["names"]
    assert names["gaps"] == {
        "aa11": {"text": "“second”", "listed_as": "aa11"},
        "dead": {"text": "“return parcel”", "listed_as": "aa11"},
    }
    assert names["clusters"] == {
        "cc11": {"text": "book a flight", "listed_as": "cc11"},
        "cc99": {"text": "request 4", "listed_as": None},
    }
    assert names["requests"] == {"e3": "request 2"}


@pytest.mark.parametrize("path", ["triage", "gaps/aa11/triage"])
def test_a_log_names_the_solution_and_the_title_before_each_renaming(api, path):
    names = get(api, path)["names"]
    assert names["solutions"] == {"s1": rows.solution("s1").description}
    assert names["former_titles"] == {"1": "refund", "2": "first"}


def test_latest_first_is_by_time_whenever_an_outcome_came_or_joined(api):
    assert listed(api, "gaps/aa11/failures?limit=2") == ["o3", "o1"]
    assert listed(api, "gaps/aa11/failures?limit=2&offset=2") == ["o4", "o2"]
    assert listed(api, "clusters/cc11/members") == ["o1", "o2"]


def test_a_cluster_names_its_context_and_its_gap_and_explains_its_stage(api):
    cluster = get(api, "clusters/cc11")
    assert (cluster["context"], cluster["gap_name"]) == ({"tenant": "acme"}, "“second”")
    assert "not asked to act" in cluster["response_meaning"]


def test_totals_keep_to_the_chosen_context(api):
    status, counts = get(api, "status?context=0dd"), get(api, "gap-counts?context=0dd")
    assert (status["outcome_count"], status["cluster_count"], status["gaps"]["confirmed"]) == (40, 1, 0)
    assert (counts["gap_count"], counts["by_status"]["monitoring"]) == (1, 1)
    assert not any([*counts["confirmed_by_severity"].values(), *counts["confirmed_by_kind"].values()])


def test_each_bad_record_is_listed_at_once_and_once_with_its_time_and_no_secret(serve):
    api = serve()
    api.post(
        "/api/outcomes",
        json=[{"text": "", "note": "ada@example.com"}, {"text": "fine"}, {"text": "late", "time": "x"}],
    )
    found = get(api, "rejects")["items"]
    assert [each["position"] for each in found] == [3, 1]
    assert "ada@" not in found[1]["record"]
    assert abs(datetime.fromisoformat(found[0]["rejected_at"]).timestamp() - time.time()) < 600

    [batch] = api.store.inbox.after(0, 10)
    screened = replace(BatchCodec(PROJECTION.privacy).decode(batch.body)[0], record="[forgotten]")
    api.store.write_rejects([screened])  # as a job does
    api.store.inbox.trim(batch.number)
    assert get(api, "rejects")["items"] == [found[1] | {"record": "[forgotten]"}]


def test_the_intake_maps_the_records_that_have_the_path_and_reads_others_as_they_stand(serve):
    api = serve(config=replace(PROJECTION, input=InputConfig(map=("text=said.words", "success=fine"))))
    records = [
        {"said": {"words": "mapped"}, "fine": False},
        {"text": "plain", "success": True},
        {"text": "half", "fine": False},
    ]
    assert api.post("/api/outcomes", json=records).json()["rejected"] == 0
    taken = BatchCodec(PROJECTION.privacy).decode(api.store.inbox.after(0, 10)[0].body)
    assert [(each.text, each.success) for each in taken] == [
        ("mapped", False),
        ("plain", True),
        ("half", False),
    ]
