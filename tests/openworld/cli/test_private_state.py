"""At default settings, other users read nothing that openworld writes, and no guess confirms a pseudonym."""

import os

import pytest

from openworld.flows.privacy import Redactor
from openworld.schemas.config import PrivacyConfig
from openworld.schemas.knowledge import Salts
from tests.released.deployment import Deployment
from tests.released.scenario import PRIVATE, START, USER, WORDS, Traffic, lines


def deploy(folder, context=PRIVATE):
    folder.mkdir(exist_ok=True)
    deployment = Deployment(folder)
    traffic = Traffic("first", START)
    records = [traffic.outcome("parcel", True, context, user_id=USER), *traffic.routine(20, context)]
    (folder / "log.jsonl").write_text(lines(records))
    return deployment


def go_on(deployment, *words, **settings):
    more = Traffic("second", START + 10_000).outcome("room", True, PRIVATE, user_id=USER)
    (deployment.folder / "more.jsonl").write_text(lines([more]))
    deployment.do("run", "more.jsonl", *words, **settings)


def hashes(deployment):
    return {each["context_hash"] for each in deployment.read("novelty", "fingerprints")}


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    deployment = deploy(tmp_path_factory.mktemp("exporter"))
    deployment.do("run", "log.jsonl")
    deployment.do("knowledge", "export", "known.parquet")
    return deployment


def test_every_file_that_a_command_makes_is_for_its_user_alone(tmp_path):
    deployment = deploy(tmp_path)
    deployment.state.mkdir(0o755)
    before = os.umask(0o022)
    try:
        sinks = {"OPENWORLD_SINKS_GAPS": "events/gaps.jsonl", "OPENWORLD_SINKS_NOVELTY": "novelty.parquet"}
        deployment.do("run", "log.jsonl", **sinks)
        deployment.do("export", "outcomes", "--output", "outcomes.csv")
        deployment.do("knowledge", "export", "known.parquet")
        deployment.do("patterns", "write", "pages")
    finally:
        os.umask(before)
    modes = {each.name: each.stat().st_mode & 0o077 for each in tmp_path.rglob("*")}
    assert modes.keys() > {
        ".openworld",
        "store.sqlite",
        "gaps.jsonl",
        "outcomes.csv",
        "known.parquet",
        "pages",
    }
    assert [name for name, mode in modes.items() if mode] == ["log.jsonl"]
    assert (deployment.state / ".gitignore").read_text() == "*\n"


def test_a_folder_that_holds_other_files_keeps_its_mode(tmp_path):
    deployment = deploy(tmp_path)
    tmp_path.chmod(0o755)
    deployment.do("run", "log.jsonl", "--state", ".")
    assert tmp_path.stat().st_mode & 0o777 == 0o755
    assert not (tmp_path / ".gitignore").exists()
    assert (tmp_path / "store.sqlite").stat().st_mode & 0o777 == 0o600


def test_each_state_has_pseudonyms_of_its_own(exported, tmp_path):
    other = deploy(tmp_path)
    other.do("run", "log.jsonl")
    assert hashes(other).isdisjoint(hashes(exported))
    guess = Redactor(PrivacyConfig(), Salts("")).name(USER)
    assert guess.encode() not in (other.state / "store.sqlite").read_bytes()


def test_processes_the_intake_and_advice_agree_on_pseudonyms(tmp_path):
    deployment = deploy(tmp_path)
    deployment.do("run", "log.jsonl")
    with deployment.serving() as client:
        posted = {"text": WORDS["room"], "success": True, "context": PRIVATE, "user_id": USER}
        assert client.post("/api/outcomes", json=posted | {"time": START + 5_000}).is_success
        question = {"text": WORDS["parcel"], "context": PRIVATE}
        assert client.post("/api/advice", json=question).json()["known"]
    go_on(deployment, "--processes", 2)
    assert len({each["context_hash"] for each in deployment.export("outcomes")}) == 1
    assert "removed 3 outcomes" in deployment.do("forget", "--user", USER)
    assert [each["command"]["digests"] for each in deployment.read("history", "--triage")] == [[]]


def test_pseudonyms_outlast_a_lost_store(tmp_path):
    deployment = deploy(tmp_path)
    deployment.do("run", "log.jsonl")
    before = hashes(deployment)
    for file in deployment.state.glob("store.sqlite*"):
        file.unlink()
    go_on(deployment, OPENWORLD_STORE_LOST_HISTORY="accept")
    assert {each["context_hash"] for each in deployment.export("outcomes")} == before


def test_new_state_meets_the_contexts_of_its_import(exported, tmp_path):
    importer = deploy(tmp_path)
    importer.do("knowledge", "import", exported.folder / "known.parquet")
    go_on(importer)
    assert {each["context_hash"] for each in importer.export("outcomes")} == hashes(exported)


def test_a_context_that_another_salt_named_is_refused(exported, tmp_path):
    importer = deploy(tmp_path)
    importer.do("run", "log.jsonl")
    status, _, stderr = importer.call("knowledge", "import", exported.folder / "known.parquet")
    assert status == 1
    assert "is named by a pseudonym" in stderr


def test_forget_reaches_knowledge_that_has_passed_through_two_other_deployments(tmp_path):
    first, second, third = (deploy(tmp_path / name, {"agent": name}) for name in ("a", "b", "c"))
    hers = {"text": WORDS["applied"], "success": True, "user_id": "her@example.com"}
    with (first.folder / "log.jsonl").open("a") as log:
        log.write(lines([hers]))
    file = tmp_path / "known.parquet"
    for deployment in (first, second, third):
        deployment.do("run", "log.jsonl")
        if file.exists():
            deployment.do("knowledge", "import", file)
        deployment.do("knowledge", "export", file)
    assert "lasagna" in third.do("novelty", "fingerprints", "--json")
    third.do("forget", "--user", "her@example.com")
    assert "lasagna" not in third.do("novelty", "fingerprints", "--json")


def test_forget_removes_a_tool_that_only_the_user_called_from_past_suggestions(tmp_path):
    deployment, traffic = deploy(tmp_path), Traffic("second", START + 10_000)
    hers = {"user_id": "her", "steps": [{"tool": "her_own_tool", "error": "HTTP 503"}], "error": "HTTP 503"}
    records = traffic.routine(60)
    for _ in range(14):
        records += [traffic.outcome("applied", False, **hers), *traffic.routine(3)]
    (tmp_path / "log.jsonl").write_text(lines(records))
    deployment.do("run", "log.jsonl")
    assert '"tool":"her_own_tool"' in deployment.do("export", "events", "--format", "jsonl")
    deployment.do("forget", "--user", "her")
    assert b"her_own_tool" not in (deployment.state / "store.sqlite").read_bytes()


def test_forget_removes_a_release_that_only_the_user_had(tmp_path):
    deployment = deploy(tmp_path)
    traffic = Traffic("second", START + 10_000)
    records = [
        traffic.outcome("room", True, user_id="her", release="her-own-build"),
        *(traffic.outcome("room", True, user_id=user, release="shared") for user in ("her", "him")),
    ]
    (tmp_path / "log.jsonl").write_text(lines(records))
    deployment.do("run", "log.jsonl")
    deployment.do("forget", "--user", "her")
    stored = (deployment.state / "store.sqlite").read_bytes()
    assert (b"her-own-build" in stored, b"shared" in stored) == (False, True)
