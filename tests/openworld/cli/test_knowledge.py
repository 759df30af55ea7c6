"""`knowledge export` and `knowledge import`, through the real flow."""

import json
from pathlib import Path

import pytest

from openworld.flows.embedding import embedder
from openworld.flows.state.folder import held_for_run, stored_pipeline

PROJECTION = ("--config", "projection.toml")
KNOWN = ["reset my login", "show the weather forecast", "translate this letter"]


def run(cli, state, records, *options):
    lines = (
        json.dumps({"time": 1_767_225_600 + n, "success": True} | each) for n, each in enumerate(records)
    )
    Path("log.jsonl").write_text("\n".join(lines) + "\n")
    cli("run", "log.jsonl", "--state", state, *options)


@pytest.fixture(autouse=True)
def _exported(_new_user, cli):
    Path("projection.toml").write_text('[embedding]\nbackend = "projection"\n')
    records = [{"text": text, "context": {"agent": "a"}} for text in KNOWN]
    hers = {"text": "stitch a zebra quilt", "user_id": "ann", "context": {"agent": "b"}}
    run(cli, "eu", [*records, hers], *PROJECTION)
    assert (
        "4 fingerprints from 2 contexts" in cli("knowledge", "export", "eu.parquet", "--state", "eu").stderr
    )


def holds(state, word):
    return any(word in path.read_bytes() for path in Path(state).rglob("*") if path.is_file())


def test_an_import_makes_a_warm_state_with_no_model_and_keeps_contexts_apart(cli, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr(embedder.Embedder, "embed")
        assert cli("knowledge", "import", "eu.parquet").stdout == "Added 4 fingerprints to 2 contexts.\n"
        assert cli("knowledge", "import", "eu.parquet", "eu.parquet").stdout == "Nothing new.\n"
    assert stored_pipeline(Path(".openworld")) == stored_pipeline(Path("eu"))
    cli("knowledge", "export", "again.parquet")
    assert Path("again.parquet").read_bytes() == Path("eu.parquet").read_bytes()

    run(cli, ".openworld", [{"id": agent, "text": KNOWN[0], "context": {"agent": agent}} for agent in "ab"])
    outcomes = map(json.loads, cli("export", "outcomes").stdout.splitlines())
    assert {each["id"]: each["result"] for each in outcomes} == {"a": "known", "b": "novel_outlier"}


def test_another_model_is_refused_by_name_before_anything_changes(cli, read, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("OPENWORLD_EMBEDDING_BACKEND", "onnx")
        refusal = cli("knowledge", "import", "eu.parquet", status=2).stderr
    assert "eu.parquet was made with projection, and the settings ask for Xenova/all-MiniLM-L6-v2" in refusal
    assert not Path(".openworld").exists()

    monkeypatch.setenv("OPENWORLD_EMBEDDING_MASK", "false")
    run(cli, "us", [{"text": "hello"}], *PROJECTION)
    refusal = cli("knowledge", "import", "eu.parquet", "--state", "us", status=1).stderr
    assert "embedding.mask = true, and this state with embedding.mask = false" in refusal
    assert read("history", "--triage", "--state", "us") == []


def test_another_vector_length_or_one_bad_file_refuses_the_whole_import(cli, read):
    run(cli, "us", [{"text": "hello", "embedding": [1, 0, 0], "context": {"agent": "b"}}])
    refusal = cli("knowledge", "import", "eu.parquet", "--state", "us", status=1).stderr
    assert "in eu.parquet, and 3 in this state" in refusal
    assert stored_pipeline(Path("us")) is None
    assert read("history", "--triage", "--state", "us") == []
    assert "log.jsonl is not a" in cli("knowledge", "import", "eu.parquet", "log.jsonl", status=1).stderr
    assert not Path(".openworld").exists()


def test_a_forgotten_user_leaves_no_byte_and_enters_no_new_context(cli):
    cli("knowledge", "import", "eu.parquet")
    assert holds(".openworld", b"zebra")
    cli("forget", "--user", "ann")
    assert not holds(".openworld", b"zebra")

    run(cli, "us", [{"text": "hello"}], *PROJECTION)
    cli("forget", "--user", "ann", "--state", "us")
    assert "Left out 1 fingerprint" in cli("knowledge", "import", "eu.parquet", "--state", "us").stdout
    assert not holds("us", b"zebra")


def test_imported_text_is_redacted_by_this_deployments_patterns(cli):
    Path("strict.toml").write_text('[privacy]\npatterns = ["zebra"]\n')
    cli("knowledge", "import", "eu.parquet", "--config", "strict.toml")
    assert holds(".openworld", b"stitch a [redacted] quilt")
    assert not holds(".openworld", b"zebra")


def test_beside_a_job_that_has_chosen_another_model_nothing_is_queued(cli):
    run(cli, "us", [{"text": "hello", "embedding": [1, 0]}])
    with held_for_run(Path("us")):
        assert "stop the job" in cli("knowledge", "import", "eu.parquet", "--state", "us", status=1).stderr


def test_an_import_says_how_many_patterns_its_cap_left_out(cli):
    arcs = [{"text": text, "correction": {"text": "cite sources", "accepted": True}} for text in KNOWN]
    run(cli, "us", arcs, *PROJECTION)
    cli("knowledge", "export", "us.parquet", "--state", "us")
    Path("small.toml").write_text("[limits]\npatterns = 1\n")
    assert "Left out 2 patterns" in cli("knowledge", "import", "us.parquet", "--config", "small.toml").stdout
