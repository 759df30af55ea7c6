import json
from collections import Counter
from itertools import groupby
from pathlib import Path

import pytest

from tests.openworld.server.serving import serving

TAU = Path(__file__).parents[4] / "shared/data/traces/chat_tau_airline_gpt4o.json"


@pytest.fixture(autouse=True)
def _no_download(monkeypatch):
    monkeypatch.setenv("OPENWORLD_EMBEDDING_BACKEND", "projection")


@pytest.fixture
def log():
    refund = {"text": "refund my last order", "tools": ["find_order", "refund_order"], "success": True}
    correction = {"text": "No, use furlongs", "response": "12 furlongs", "accepted": True}
    records = [
        *({**refund, "context": {"tenant": tenant}} for tenant in "aaabbb"),
        {"text": "how far is the office", "user_id": "zelda", "correction": correction},
    ]
    Path("log.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    return "log.jsonl"


def everything(folder):
    return "".join(
        f"{path}\n{path.read_text()}" for path in sorted(Path(folder).rglob("*")) if path.is_file()
    )


def test_patterns_are_listed_shown_served_written_and_forgotten(cli, read, log, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setenv("OPENWORLD_SINKS_DOSSIERS", "kept")
        cli("run", log)
    listed = read("patterns", "list")
    assert [(each["status"], each["occurrences"]) for each in listed] == [
        ("recurring", 3),
        ("recurring", 3),
        ("observed", 1),
    ]
    correction = listed[2]
    shown = cli("patterns", "show", correction["id"][:6]).stdout
    assert 'Only user "zelda"' in shown
    assert read("patterns", "show", correction["slug"])["dossier"] == shown
    beside = cli("patterns", "show", correction["id"]).stderr
    assert all(words in beside for words in ("]] is the user zelda", "1 of 1", "how far is the office"))
    assert "no pattern has an id" in cli("patterns", "show", "zz", status=1).stderr

    with serving(Path(".openworld").absolute()) as client:
        assert client.get("/api/patterns?type=correction-arc&q=FURLONGS").json()["items"] == [correction]
        assert client.get("/api/patterns?status=recurring&limit=1").json()["total"] == 2
        assert client.get(f"/api/patterns/{correction['id']}").json()["dossier"] == shown
        outcomes = client.get(f"/api/patterns/{correction['id']}/outcomes").json()
        assert [each["text"] for each in outcomes] == ["how far is the office"]
        assert client.get("/api/patterns/zz").status_code == 404

    assert cli("patterns", "write", "memory").stdout.startswith("Patterns: 3 new (memory/topics/pattern-")
    assert cli("patterns", "write", "memory").stdout == "There was no new signal.\n"
    assert everything("memory").replace("memory/", "kept/") == everything("kept")
    assert len(list(Path("memory/inbox").iterdir())) == 2

    cli("forget", "--user", "zelda")
    assert len(read("patterns", "list")) == 2
    for folder in ("memory", "kept"):
        assert "refund_order" in everything(folder)
        assert "zelda" not in everything(folder)
        assert "furlongs" not in everything(folder)


def test_fragments_are_evidence_and_count_once(cli, read):
    note = (
        "Source: chat\n\n## Observation\nDana always asks for the weekly totals as a table.\n\n"
        "## Implication\nSend the table to dana@example.com.\n\n## Related\n- [[reports]]\n"
    )
    for day in ("2026-03-02", "2026-03-04", "2026-03-09"):
        Path("notes", day).mkdir(parents=True)
        Path("notes", day, "totals.md").write_text(note)
    Path("notes/2026-03-09/empty.md").write_text("Source: chat\n")
    cli("run", "notes")
    cli("run", "notes")
    (pattern,) = read("patterns", "list")
    assert (pattern["type"], pattern["status"], pattern["users"]) == (
        "person-behavior",
        "recurring",
        ["Dana"],
    )
    assert (pattern["occurrences"], pattern["instance"]["claim"]) == (3, "Send the table to [email].")
    assert "no Observation" in read("rejects")[0]["cause"]
    assert 'relates it to "reports"' in cli("patterns", "show", pattern["id"]).stdout


def test_a_workflow_from_fragments_is_named_for_its_occasion(cli, read):
    (folder := Path("2026-03-02")).mkdir()
    (folder / "a.md").write_text("## Observation\nWhen a build fails, the agent calls `logs`, then `rerun`.")
    (folder / "b.md").write_text("## Observation\nThe agent ran get_a, then put_b for the payroll export.")
    cli("run", folder)
    assert {each["title"] for each in read("patterns", "list")} == {
        'Handle "a build fails": logs → rerun',
        'Handle "payroll export": get_a → put_b',
    }


def test_inspect_says_what_a_fragment_is_evidence_of(cli):
    (note := Path("2026-03-02", "note.md")).parent.mkdir()
    note.write_text("## Observation\nDana prefers tables.\n## Implication\nMail dana@example.com.")
    shown = " ".join(cli("inspect", note).stdout.split())
    assert "Format fragment" in shown
    assert shown.endswith("user Dana pattern person-behavior implication Mail [email].")
    note.write_text("## Observation\nThe export crashed.")
    assert "none: it reads as a failure" in cli("inspect", note).stdout
    note.write_text("Source: chat")
    assert "no Observation" in cli("inspect", note, status=1).stdout


@pytest.mark.skipif(not TAU.exists(), reason="needs the tau-bench transcripts in ../shared")
def test_the_workflows_in_tau_bench_recur_in_its_successful_runs_and_are_no_hand_offs(cli, read):
    recurring = Counter()
    for run in json.loads(TAU.read_text()):
        calls = (call["function"]["name"] for turn in run["traj"] for call in turn.get("tool_calls") or ())
        steps = tuple(name for name, _ in groupby(name for name in calls if name != "think"))
        recurring[steps] += run["reward"] == 1
    cli("run", TAU)
    found = Counter()
    for pattern in read("patterns", "list"):
        found[tuple(pattern["tools"])] += pattern["occurrences"]
    assert recurring.most_common(1)[0][0][-1] == "transfer_to_human_agents"
    assert found
    assert not [steps for steps in found if steps[-1] == "transfer_to_human_agents"]
    assert all(2 <= count <= recurring[steps] for steps, count in found.items())
