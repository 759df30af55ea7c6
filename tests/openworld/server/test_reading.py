import json

import pytest
from msgspec.structs import replace

from openworld.schemas.events import StrategyFeedback
from openworld.schemas.gap import Category, Severity, Status
from openworld.schemas.time import DAY, HOUR, utc
from openworld.schemas.update import Bucket, Group, Membership, Merge, Revised
from tests.flows.store import rows
from tests.flows.store.rows import CONTEXT, START
from tests.openworld.server.serving import serving

OTHER = "0ddba11000000000"


def fill(store):
    applied = replace(rows.solution("s2"), applied_at=utc(START))
    gaps = [
        rows.gap("aa11", solutions=(rows.solution("s1"), applied)),
        rows.gap("aa22", title="Überweisung 100%", severity=Severity.HIGH, failure_rate=0.4, examples=()),
        rows.gap("bb33", severity=Severity.LOW, status=Status.MONITORING, category=Category.REGRESSION),
    ]
    urls = ["https://traces.example/1", "javascript:alert(1)", None, None, None, None]
    days = [0, 1, 5.5, 6.2, 6.5, 7]
    outcomes = [rows.accepted(n + 1, day=days[n], url=urls[n], release=f"1.{n // 3}") for n in range(6)]
    joins = [Membership(Group.GAP, n, id_) for n, id_ in enumerate(["aa11", "aa11", "dead", "aa11"], 1)]
    joins += [Membership(Group.CLUSTER, n, "cc11" if n < 6 else "cc00") for n in range(2, 7)]
    now = START + 7 * DAY
    buckets = [Bucket("", now - 2 * HOUR, 5, 50), Bucket("aa11", now - 2 * HOUR, 4, 5), Bucket("", now, 1, 9)]
    feedback = StrategyFeedback(
        event_id="f", context_hash=CONTEXT, sequence=3, time=utc(now), reason="explore"
    )
    first = rows.update(
        1,
        day=7,
        gaps=gaps,
        outcomes=outcomes,
        memberships=joins,
        buckets=buckets,
        clusters=[rows.cluster("cc11")],
        fingerprints=[rows.fingerprint("f1"), rows.fingerprint("f2", use_count=9)],
        events=[
            rows.event(1, gap_id="dead"),
            rows.event(2, day=1),
            feedback,
            rows.event(4, day=2, gap_id="aa22"),
        ],
        rejects=[rows.reject(1), rows.reject(2)],
    )
    second = rows.update(
        2,
        day=7,
        merges=[Merge(Group.GAP, "dead", "aa11"), Merge(Group.CLUSTER, "cc00", "cc11")],
        memberships=[Membership(Group.GAP, 4, None)],
        revisions=[Revised(2, False)],
        outcomes=[rows.accepted(7, day=7, release="2.0")],
    )
    other = rows.update(1, context_hash=OTHER, gaps=[rows.gap("ee55", context_hash=OTHER, failure_count=13)])
    store.write([first, second, other])


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("state")) as client:
        fill(client.store)
        yield client


def get(api, path):
    answer = api.get(f"/api/{path}")
    assert answer.status_code == 200, answer.text
    return answer.json()


def listed(api, path, field="id"):
    return [each[field] for each in get(api, path)["items"]]


@pytest.mark.parametrize(
    ("query", "ids"),
    [
        ("", ["aa22", "ee55", "aa11", "bb33"]),
        ("status=monitoring", ["bb33"]),
        ("severity=low&severity=high", ["aa22", "bb33"]),
        ("category=regression", ["bb33"]),
        ("context=0dd", ["ee55"]),
        ("q=üBERWEISUNG", ["aa22"]),
        ("q=%25", ["aa22"]),
        ("q=please+refund+nosuchtool&status=confirmed&context=c0f", ["aa11"]),
        ("sort=rate", ["ee55", "aa11", "bb33", "aa22"]),
    ],
)
def test_gaps_are_filtered_and_come_worst_first(api, query, ids):
    assert listed(api, f"gaps?{query}") == ids
    assert get(api, f"gaps?{query}&limit=1")["total"] == len(ids)


@pytest.mark.parametrize(
    "path",
    [
        "gaps?",
        "gaps?q=a&",
        "events?",
        "rejects?",
        "fingerprints?",
        "solutions?",
        "contexts?",
        "gaps/aa11/failures?",
    ],
)
def test_pages_add_up_to_the_whole_list(api, path):
    whole, paged, offset = get(api, path)["items"], [], 0
    while offset is not None:
        page = get(api, f"{path}limit=1&offset={offset}")
        paged, offset = paged + page["items"], page["next_offset"]
    assert len(whole) > 1
    assert paged == whole


def test_failures_follow_merges_departures_and_late_scores_and_link_only_to_the_web(api):
    failures = get(api, "gaps/dead/failures")["items"]
    assert [(each["id"], each["failed"], each["url"]) for each in failures] == [
        ("o3", True, None),
        ("o2", False, None),
        ("o1", True, "https://traces.example/1"),
    ]


def test_a_series_sets_the_topic_against_the_rest_of_its_context(api):
    series = get(api, "gaps/aa11/series")
    assert series["step_seconds"] == HOUR
    assert [tuple(point.values()) for point in series["points"]] == [
        ("2026-01-07T22:00:00Z", 4, 5, 1, 45),
        ("2026-01-07T23:00:00Z", 0, 0, 0, 0),
        ("2026-01-08T00:00:00Z", 0, 0, 1, 9),
    ]
    assert series["releases"] == [{"release": "2.0", "first_seen": "2026-01-08T00:00:00Z"}]
    assert [point["outcomes"] for point in get(api, "series?hours=1000")["points"]] == [50, 9]
    assert listed(api, "gaps?q=aa11", "sparkline") == [[0] * 26 + [4, 0]]


def test_a_cluster_s_growth_counts_each_day_s_arrivals(api):
    assert listed(api, "clusters", "growth") == [[0, 1, 0, 0, 0, 1, 3]]
    assert listed(api, "clusters/cc00/members") == ["o6", "o5", "o4", "o3", "o2"]


def test_events_come_newest_first_across_streams(api):
    assert listed(api, "events", "sequence") == [3, 4, 2, 1]
    assert listed(api, "events?stream=feedback", "sequence") == [3]
    assert listed(api, "gaps/aa11/history", "sequence") == [2, 1]


def test_applied_solutions_come_first(api):
    for query, ids in {"": ["s2", "s1"], "applied=true": ["s2"], "applied=false": ["s1"]}.items():
        assert [each["id"] for each in listed(api, f"solutions?{query}", "solution")] == ids


def test_status_sums_the_contexts(api):
    status = get(api, "status")
    assert (status["outcome_count"], status["gaps"]["confirmed"], status["running"]) == (80, 3, False)
    assert get(api, "gap-counts")["confirmed_by_severity"] == {"low": 0, "medium": 2, "high": 1}


def test_an_export_is_a_whole_download(api):
    answer = api.get("/api/export/outcomes")
    assert [json.loads(line)["id"] for line in answer.text.splitlines()] == [f"o{n}" for n in range(1, 8)]
    assert answer.headers["content-disposition"] == 'attachment; filename="outcomes.jsonl"'
    assert api.get("/api/export/gaps?format=parquet").content.endswith(b"PAR1")


@pytest.mark.parametrize(
    ("request_", "body", "status", "cause"),
    [
        ("GET gaps/ff", None, 404, "no gap has an id that starts with 'ff'"),
        ("GET gaps/aa", None, 404, "matches 2 gaps"),
        ("GET gaps?context=9", None, 404, "no context"),
        ("GET gaps?limit=501", None, 400, "limit"),
        ("GET gaps?status=open", None, 400, "status"),
        ("GET nothing", None, 404, "/api/docs"),
        ("DELETE gaps", None, 405, "Not Allowed"),
        ("POST gaps/aa11/dismiss", b"{", 400, "truncated"),
        ("POST gaps/aa11/dismiss", b'{"reason": "\xff"}', 400, "utf-8"),
        ("POST gaps/aa11/dismiss", b'{"resaon": "x"}', 400, "resaon"),
        ("POST gaps/aa11/dismiss", b"[" * 100_000, 400, "nested"),
        ("POST gaps/aa11/dismiss", b" " * 2_000_000, 413, ""),
        ("POST gaps/aa11/rename", b"", 400, "title"),
        ("POST gaps/aa11/rename", b'{"title": " "}', 400, "title"),
        ("POST gaps/aa11/snooze", b"{}", 400, "give until, seconds or failures"),
        ("POST gaps/aa11/snooze", b'{"until": "0001-01-01T00:00:00+05:00"}', 400, "until"),
        ("POST gaps/aa11/merge", b'{"other_id": "ee55"}', 409, "different contexts"),
        ("POST gaps/aa11/apply", b'{"solution_id": "s9"}', 404, "no solution"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_gets_json_that_names_the_cause(api, request_, body, status, cause):
    method, path = request_.split()
    answer = api.request(method, f"/api/{path}", content=body)
    assert answer.status_code == status, answer.text
    assert cause.lower() in answer.json()["error"].lower()
    assert get(api, "triage")["total"] == 0


def test_the_reference_names_every_route_and_loads_nothing_from_elsewhere(api):
    page, paths = api.get("/api/docs").text, get(api, "openapi.json")["paths"]
    assert {"/api/gaps", "/api/outcomes", "/v1/traces"} <= set(paths)
    assert all(f" {path}</h3>" in page for path in paths)
    assert "//" not in page
    assert "<script" not in page


def test_an_empty_store_answers_every_list(serve):
    api = serve()
    for path in ("gaps", "clusters", "fingerprints", "solutions", "events", "rejects", "contexts", "triage"):
        assert get(api, path)["items"] == []
    assert get(api, "series")["points"] == []


def test_an_empty_export_of_a_gap_says_why(serve):
    api = serve()
    api.store.write([rows.update(1, gaps=[rows.gap("aa11")])])
    answer = api.get("/api/gaps/aa11/evaluation")
    assert (answer.status_code, "store.retention_days" in answer.json()["error"]) == (410, True)
