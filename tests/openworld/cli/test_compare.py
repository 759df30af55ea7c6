import csv
import json
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from openworld.schemas.update import Group, Membership, Merge
from tests.flows.store.rows import accepted, gap, update
from tests.openworld.releases import cases, write
from tests.openworld.server.serving import serving


@pytest.fixture(autouse=True)
def _runs(_new_user, monkeypatch):
    monkeypatch.setenv("OPENWORLD_EMBEDDING_BACKEND", "projection")
    write("old.jsonl", cases("v1"))
    write("new.jsonl", cases("v2", "refund"))


def test_a_check_fails_on_a_regression_and_touches_no_state(cli):
    said = cli("compare", "old.jsonl", "new.jsonl", "--check", status=3).stdout
    assert "25.0% (20 of 80)" in said
    assert 'topic "refund the payment' in said
    assert "Newly failing: 20" in said
    assert cli("compare", "old.jsonl", "new.jsonl").stdout == said
    assert (
        json.loads(cli("compare", "new.jsonl", "old.jsonl", "--check", "--json").stdout)["verdict"]
        == "better"
    )
    assert sorted(path.name for path in Path().iterdir()) == ["new.jsonl", "old.jsonl"]


def test_a_fault_that_has_several_names_is_shown_once(cli):
    rows = cases("v2", "refund")
    write("new.jsonl", [row | {"error": None if row["success"] else "HTTP 401"} for row in rows])
    said = cli("compare", "old.jsonl", "new.jsonl").stdout
    assert said.count("\nWorse: ") == 2  # the verdict, and the fault
    assert ("error HTTP 401" in said, 'topic "refund' in said, "Also seen as" in said) == (True, True, True)


def test_a_folder_of_another_format_is_read_with_its_late_scores_and_rejects(read):
    Path("run").mkdir()
    with Path("run/cases.csv").open("w", newline="") as file:
        rows = [(case["id"], case["text"], case["success"]) for case in cases("v2")]
        csv.writer(file).writerows([("id", "text", "success"), *rows, ("bad", "", True)])
    write("run/scores.jsonl", [{"outcome_id": "visa-3", "success": False}])
    found = read("compare", "old.jsonl", "run")
    assert (found["verdict"], found["after"]["rejected_count"]) == ("same", 1)
    assert [flip["after"]["id"] for flip in found["newly_failing"]] == ["visa-3"]


def test_refusals_with_no_verdict_are_compared_as_inferred(read):
    for name, broken in (("old.jsonl", None), ("new.jsonl", "visa")):
        answers = {True: "That is done.", False: "I'm sorry, but I cannot help with that."}
        write(name, [{"text": c["text"], "response": answers[c["success"]]} for c in cases("v", broken)])
    worse = read("compare", "old.jsonl", "new.jsonl")["worse"]
    assert ("signal", "refused", "inferred") in [(c["kind"], c["title"], c["verdict_source"]) for c in worse]


def changed(change):
    """The cases of `old.jsonl`, with every second one changed, or left out for None."""
    rows = [{"id": c["id"], "text": c["text"]} for c in cases("v")]
    return [
        row | (change if n % 2 else {"success": True}) for n, row in enumerate(rows) if change or not n % 2
    ]


@pytest.mark.parametrize(
    ("change", "verdict", "field"),
    [
        (None, "unknown", "vanished"),
        ({"success": "error: judge crashed"}, "unknown", "vanished"),
        ({"success": None}, "unknown", "lost_verdict"),
        ({"response": "Done."}, "unknown", "lost_verdict"),
        ({"response": "I'm sorry, I can't help with that."}, "worse", "lost_verdict"),
    ],
)
def test_cases_that_vanish_or_lose_their_verdict_are_named_and_fail_the_check(cli, change, verdict, field):
    arguments = "compare", "old.jsonl", write("new.jsonl", changed(change)), "--check"
    found = json.loads(cli(*arguments, "--json", status=3).stdout)
    assert found["verdict"] == verdict
    assert [each["id"] for each in found[field]] == [case["id"] for case in cases("v")[1::2]]
    for style in ("text", "markdown"):
        assert "login-0" in cli(*arguments, "--format", style, status=3).stdout
    cli(*arguments, "--allow-missing", status=3 if change else 0)


def test_cases_pair_across_given_and_inferred_verdicts(cli, read):
    rows = [{"id": c["id"], "text": c["text"]} for c in cases("v")]
    write("old.jsonl", [row | {"response": "Done."} for row in rows])
    endings = [{"response": "Done."}, {"error": "Timeout"}]
    write("new.jsonl", [row | endings[n % 2] for n, row in enumerate(rows)])
    assert "Newly failing: 40" in cli("compare", "old.jsonl", "new.jsonl", "--check", status=3).stdout
    assert read("compare", "new.jsonl", "old.jsonl")["verdict"] == "better"


def test_a_run_that_was_appended_to_the_last_one_does_not_pass_for_it(cli):
    write("both.jsonl", cases("v1") + cases("v1", "refund"))
    said = cli("compare", "old.jsonl", "both.jsonl", "--check", status=3).stdout
    assert "fell from 100% to 50%" in said


def test_scores_that_fall_from_nine_to_one_ask_for_their_scale(cli, monkeypatch):
    for name, score in (("old.jsonl", 9), ("new.jsonl", 1)):
        samples = [
            {"id": c["id"], "epoch": 1, "input": c["text"], "target": "", "scores": {"s": {"value": score}}}
            | {
                "messages": [
                    {"role": "user", "content": c["text"]},
                    {"role": "assistant", "content": "Done."},
                ]
            }
            for c in cases("v")
        ]
        write(name, [{"eval": {"task": "t", "run_id": name, "created": "2026-03-02"}, "samples": samples}])
    arguments = "compare", "old.jsonl", "new.jsonl", "--check", "--json"
    assert "the score s goes past 1" in json.loads(cli(*arguments, status=3).stdout)["summary"]
    monkeypatch.setenv("OPENWORLD_FAILURE_SCORE", "s")
    monkeypatch.setenv("OPENWORLD_FAILURE_THRESHOLD", "5")
    assert json.loads(cli(*arguments, status=3).stdout)["verdict"] == "worse"


def test_a_check_that_cannot_tell_fails(cli):
    write("few.jsonl", cases("v")[:5])
    assert "Cannot tell" in cli("compare", "few.jsonl", "few.jsonl", "--check", status=3).stdout


@pytest.mark.parametrize(("was", "now", "status"), [(True, True, 0), (False, True, 0), (True, False, 3)])
def test_a_small_suite_passes_only_if_no_case_got_worse(cli, was, now, status):
    first, *others = cases("v", "login")[:8]
    write("a.jsonl", [first | {"success": was}, *others])
    write("b.jsonl", [first | {"success": now}, *others])
    said = cli("compare", "a.jsonl", "b.jsonl", "--check", status=status).stdout
    assert ("Cannot tell" if status else "Same") in said


def test_a_side_with_nothing_usable_is_an_error(cli):
    write("empty.jsonl", [{"success": True}])
    assert "no usable record in empty.jsonl" in cli("compare", "old.jsonl", "empty.jsonl", status=1).stderr
    assert "missing.jsonl" in cli("compare", "old.jsonl", "missing.jsonl", "--check", status=1).stderr
    assert "add --releases" in cli("compare", "v1", "v2", status=1).stderr


def test_markdown_keeps_users_text_as_text(cli):
    markup = "` | <img src=x> [a](http://a.example) @team **b**\n# c \\"
    for name, broken in (("old.jsonl", None), ("new.jsonl", "refund")):
        write(name, [c | {"text": f"{markup} {c['text']}"} for c in cases("v", broken, error=markup)])
    page = cli("compare", "old.jsonl", "new.jsonl", "--format", "markdown").stdout
    blocks = MarkdownIt().enable("table").parse(page)
    spans = [span for block in blocks for span in block.children or ()]
    assert {span.type for span in spans if "@team" in span.content} == {"code_inline"}
    assert {span.type for span in spans} <= {"text", "code_inline", "strong_open", "strong_close"}
    assert [block.type for block in blocks].count("table_open") == 3


def test_releases_in_the_store_compare_as_their_files_do(cli, read):
    cli("run", "old.jsonl", "new.jsonl")  # with the same case ids
    stored, files = read("compare", "v1", "v2", "--releases"), read("compare", "old.jsonl", "new.jsonl")
    assert (stored["verdict"], stored["overall"]) == ("worse", files["overall"])
    assert stored["newly_failing"] == files["newly_failing"]
    assert "'v2', 'v1'" in cli("compare", "v1", "v3", "--releases", status=1).stderr
    with serving(Path(".openworld")) as http:
        assert http.get("/api/compare", params={"before": "v1", "after": "v2"}).json() == stored
        assert http.get("/api/compare", params={"before": "v1", "after": "v3"}).status_code == 404
        assert [each["name"] for each in http.get("/api/releases").json()["items"]] == ["v2", "v1"]


@pytest.mark.parametrize(("flag", "value"), [("--map", "nonsense"), ("--encoding", "nonsense")])
def test_a_bad_reading_option_is_refused_also_with_releases(store, cli, flag, value):
    store.write([update(1, outcomes=[accepted(n, release=f"v{n % 2}") for n in range(1, 9)])])
    assert value in cli("compare", "v0", "v1", "--releases", flag, value, status=2).stderr


def test_stored_outcomes_with_no_vectors_are_matched_by_words(store, read):
    store.write([update(1, outcomes=[accepted(n, release=f"v{n % 2}") for n in range(1, 9)])])
    assert "matched by their words" in read("compare", "v0", "v1", "--releases")["notes"][-1]


def test_gaps_are_filtered_by_the_releases_of_their_outcomes(store, cli, read):
    outcomes = [accepted(1, release="v1"), accepted(2, release="v2"), accepted(3, release="v1")]
    joined = [Membership(Group.GAP, n, id_) for n, id_ in ((1, "aa"), (2, "merged"), (3, "bb"))]
    merges = [Merge(Group.GAP, "merged", "bb")]
    store.write(
        [update(1, outcomes=outcomes, memberships=joined, merges=merges, gaps=[gap("aa"), gap("bb")])]
    )
    store.write([update(2, memberships=[Membership(Group.GAP, 3, None)])])
    listed = {name: [each["id"] for each in read("gaps", "list", "--release", name)] for name in ("v1", "v2")}
    assert listed == {"v1": ["aa"], "v2": ["bb"]}
    assert "'v2', 'v1'" in cli("gaps", "list", "--release", "v3", "--json", status=1).stderr
    with serving(Path(".openworld")) as http:
        assert [each["id"] for each in http.get("/api/gaps?release=v2").json()["items"]] == ["bb"]
