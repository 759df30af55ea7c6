import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from rich.cells import cell_len

from openworld.configuration import load_config
from openworld.schemas.gap import BaselineSource, Cause, CauseKind, Severity
from openworld.schemas.update import Group, Membership
from tests.flows.store.rows import accepted, cluster, context, event, fingerprint, gap, reject, update

LISTS = ["history", "rejects", "gaps list", "gaps list --all", "novelty clusters", "novelty fingerprints"]
OVERVIEWS = ["status", "gaps status", "novelty status"]
DETAILS = ["gaps show aa11", "novelty cluster cc44"]
READING = [*LISTS, *OVERVIEWS, *DETAILS]


@pytest.mark.parametrize("command", READING)
def test_json_is_an_array_for_a_list_and_else_an_object(read, filled, command):
    value = read(*command.split())
    assert value
    assert isinstance(value, list if command in LISTS else dict)


@pytest.mark.parametrize("command", [*LISTS, *OVERVIEWS])
def test_an_empty_store_is_said_in_words(cli, read, store, command):
    assert cli(*command.split()).stdout.strip()
    assert command not in LISTS or read(*command.split()) == []


@pytest.mark.parametrize("command", [*READING, "export gaps", "gaps dismiss aa11", "novelty reset"])
def test_without_state_a_command_says_what_to_run_and_creates_nothing(cli, command):
    result = cli(*command.split(), "--state", "my state", status=1)
    assert "openworld run FILE --state 'my state'" in result.stderr
    assert (result.stdout, list(Path().iterdir())) == ("", [])


@pytest.mark.parametrize("command", ["--state s gaps list", "gaps --state s list", "gaps list --state s"])
def test_state_is_accepted_at_any_place_and_outranks_its_variable(read, filled, monkeypatch, command):
    Path(".openworld").rename("s")
    monkeypatch.setenv("OPENWORLD_STATE", "elsewhere")
    assert len(read(*command.split())) == 2


@pytest.mark.parametrize("state", ["", "log.jsonl"])
def test_state_that_cannot_be_a_folder_is_bad_usage(cli, state):
    Path("log.jsonl").touch()
    assert "--state" in cli("status", "--state", state, status=2).stderr


def test_gaps_list_is_the_confirmed_worst_first(cli, read, filled):
    assert [each["id"] for each in read("gaps", "list")] == ["aa22", "aa11"]
    assert [each["id"] for each in read("gaps", "list", "--all")] == ["aa22", "aa11", "bb33"]
    assert cli("gaps", "list").stdout.splitlines()[2].split() == (
        ["aa22", "high", "30", "70%", "novel_domain", "“export", "report”", "(regressed)"]
    )


def test_a_sharp_gap_comes_first_unless_the_order_is_by_what_a_fix_saves(cli, read, store):
    mild = gap("aa11", severity=Severity.HIGH, failure_count=200, expected_rate=0.4, avoidable_failures=100)
    store.write([update(1, gaps=[mild, gap("bb22", expected_rate=0.9)])])
    assert [each["id"] for each in read("gaps", "list")] == ["bb22", "aa11"]
    rows = cli("gaps", "list", "--sort", "avoidable").stdout.splitlines()[2:]
    assert [row.split()[:4] for row in rows] == [
        ["aa11", "high", "200", "100"],
        ["bb22", "medium", "12", "10"],
    ]


def test_gaps_with_no_baseline_are_ranked_by_count_and_say_so(cli, read, store):
    source = {"baseline_source": BaselineSource.STAND_IN}
    gaps = [gap("aa11", expected_rate=0.99, **source), gap("bb22", failure_count=15, **source)]
    store.write([update(1, gaps=gaps)])
    assert [each["id"] for each in read("gaps", "list")] == ["bb22", "aa11"]
    for words in (["list"], ["show", "aa11"]):
        assert "ranked by count" in " ".join(cli("gaps", *words).stdout.split())


def test_gaps_show_explains_the_verdict(cli, filled):
    result = cli("gaps", "show", "ee5")
    for evidence in (
        "80% (95% interval 55% to 93%)",
        "4% in the rest",
        "Onset      2026-01-01",
        "NoSuchTool",
        "please refund",
        "50b2",
    ):
        assert evidence in result.stdout
    assert "openworld gaps apply aa11 50a1" in result.stderr


@pytest.mark.parametrize(("prefix", "message"), [("aa", "matches 2 gaps (aa11, aa22)"), ("9", "no gap has")])
def test_an_id_that_names_no_one_gap_fails(cli, filled, prefix, message):
    assert message in cli("gaps", "show", prefix, status=1).stderr


def test_history_keeps_the_latest_and_can_follow_one_gap(read, filled):
    assert [each["sequence"] for each in read("history")] == [1, 2]
    assert [each["sequence"] for each in read("history", "--limit", 1)] == [2]
    assert [each["sequence"] for each in read("history", "--gap", "aa1")] == [1]


def test_history_tells_a_merge_from_a_new_confirmation(cli, store):
    store.write([update(1, events=[event(1, merged_id="ee55")])])
    assert "confirmed, on absorbing gap ee55" in cli("history").stdout


def test_a_table_is_cut_and_says_so_while_json_is_whole(cli, read, store):
    store.write_rejects([reject(line) for line in range(60)])
    assert "50 of 60" in cli("rejects").stderr
    assert len(read("rejects")) == 60


def test_a_cluster_has_its_centroid_and_members(read, filled):
    found = read("novelty", "cluster", "cc")
    assert found["centroid"] == [1.0, 0.0]
    assert [(each["id"], each["gap_id"]) for each in found["members"]] == [("o1", "aa11")]


def test_users_text_stays_text_and_fits_the_terminal(cli, store):
    text = "[/b]:cat:\x1b]0;x\x07\x9b\u202e " + "退款" * 60
    cause = Cause(kind=CauseKind.ERROR, value=text, share=1, baseline_share=0)
    rows = update(
        1,
        context=context(context={text: text}),
        outcomes=[accepted(1, text=text)],
        memberships=[Membership(Group.CLUSTER, 1, "cc44")],
        gaps=[gap("aa11", title=text, description=text, examples=(text,), causes=(cause,))],
        clusters=[cluster("cc44", examples=(text,))],
        fingerprints=[fingerprint("ff66", example=text)],
        events=[event(1, title=text)],
        rejects=[reject(1, record=text)],
    )
    store.write([rows])
    for command in set(READING) - {"gaps status"}:
        table, document = cli(*command.split()).stdout, cli(*command.split(), "--json").stdout
        assert "[/b]:cat:\\x1b" in table, command
        assert not set(table + document) & set("\x1b\x07\x9b\u202e"), command
        assert max(map(cell_len, table.splitlines())) <= 80, command


def test_config_prints_toml_that_loads_to_the_same_settings(cli, read, monkeypatch):
    monkeypatch.setenv("OPENWORLD_CONTEXT_KEYS", 'a"b,é\x7f🙂')
    printed = cli("config").stdout
    Path("printed.toml").write_text(printed, encoding="utf-8")
    assert load_config(Path("printed.toml"), {}).context.keys == ('a"b', "é\x7f🙂")
    assert tomllib.loads(printed)["embedding"]["model"] == "Xenova/all-MiniLM-L6-v2"
    assert read("config", "--config", "printed.toml") == read("config")
    assert not Path(".openworld").exists()


@pytest.mark.parametrize(
    "url",
    ["postgresql://me:hunter2@/db", "postgresql:///db?password=hunter2", "x://me:a@hunter2@/db", "hunter2"],
)
def test_config_hides_passwords(cli, monkeypatch, url):
    monkeypatch.setenv("OPENWORLD_STORE_URL", url)
    assert "hunter2" not in cli("config").output + cli("config", "--json").output


def test_a_bad_setting_is_one_line_and_status_2(cli):
    Path("my.toml").write_text("[gaps]\nwindow_hour = 1")
    assert cli("status", "--config", "my.toml", status=2).stderr == (
        "Error: my.toml: unknown key gaps.window_hour; did you mean gaps.window_hours?\n"
    )


def test_reading_imports_no_engine_and_no_model(filled):
    script = f"""
import sys
from openworld.cli import main
for command in {[*READING, "config", "export outcomes"]}:
    assert not main(command.split(), standalone_mode=False)
print({{"alembic", "bytewax", "faiss", "litestar", "onnxruntime", "pyarrow"}} & set(sys.modules))
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert result.stdout.splitlines()[-1] == "set()"


def test_listing_gaps_imports_no_numpy(filled):
    script = """
import sys
from openworld.cli import main
assert not main(["gaps", "list"], standalone_mode=False)
print("numpy" in sys.modules)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert result.stdout.splitlines()[-1] == "False"


def test_status_and_rejects_say_what_is_waiting(cli, store):
    store.write_waiting(traces=1, scores=2)
    store.inbox.add("{}", 3, 0, lambda _: None)
    for command in ("status", "rejects"):
        shown = " ".join(cli(command).stdout.split())
        assert "3 posted records for a job, 1 trace for more spans, 2 scores for a matching outcome" in shown
        assert "No record was rejected" not in shown


def test_lists_are_searched_by_the_words_of_any_stored_request(filled, cli, read):
    assert [each["id"] for each in read("gaps", "list", "--search", "REQUEST 1")] == ["aa11"]
    assert [each["id"] for each in read("novelty", "clusters", "--search", "request 1")] == ["cc44"]
    for command in ("gaps list", "novelty clusters", "novelty emerging"):
        assert "these words" in cli(*command.split(), "--search", "zebra \udcff").stdout


def test_a_gap_with_no_outcome_in_the_window_shows_no_rate(store, cli):
    store.write(
        [update(1, gaps=[gap("aa11", failure_rate=0.0, failure_rate_interval=(0.0, 1.0), causes=())])]
    )
    for command in ("list", "show aa11", "show aa11 --format markdown"):
        said = cli("gaps", *command.split()).stdout
        assert "%" not in said
        assert "quiet" in said or "no outcome in the window" in said
