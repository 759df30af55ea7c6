"""A job in another process forgets a user, is killed, and does not bring them back."""

import json
import os
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from openworld.flows.runtime import runner
from openworld.flows.store.backends import open_database
from openworld.flows.store.tables import metadata
from openworld.schemas.config import StoreConfig
from openworld.schemas.errors import OpenworldError
from tests.flows.traffic import PROJECTION, START, stored, traffic, write
from tests.integration.served import served

SETTINGS = {"OPENWORLD_EMBEDDING_BACKEND": "projection", "OPENWORLD_RECOVERY_SNAPSHOT_SECONDS": "600"}


def start(folder, *words):
    command = [sys.executable, "-m", "openworld", *words]
    return subprocess.Popen(command, cwd=folder, env=os.environ | SETTINGS, stdout=subprocess.PIPE, text=True)


def finish(folder, *words):
    with start(folder, *words) as process:
        output, _ = process.communicate(timeout=60)
    assert process.returncode == 0
    return output


def count(state):
    try:
        return len(stored(state)["outcomes"])
    except OpenworldError:
        return 0


def test_a_user_forgotten_by_a_job_stays_forgotten_after_a_kill_before_any_snapshot(tmp_path):
    state, record = tmp_path / ".openworld", {"text": "marzipan pigs", "user_id": "ann", "success": False}
    hers = [
        json.dumps(record | {"id": n, "time": START + n, "context": {"tenant": "north"}}) for n in range(15)
    ]
    (tmp_path / "log.jsonl").write_text("".join(traffic(90)) + "\n".join(hers) + "\n")

    with start(tmp_path, "run", "log.jsonl", "--follow") as job:
        try:
            deadline = time.monotonic() + 60
            while count(state) < 105:
                assert time.monotonic() < deadline
                time.sleep(0.2)
            assert (
                finish(tmp_path, "forget", "--user", "ann") == "Forgot the user ann: removed 15 outcomes.\n"
            )
            assert "marzipan" not in json.dumps(stored(state))
        finally:
            job.kill()

    finish(tmp_path, "run", "log.jsonl")
    assert count(state) == 90
    assert [
        path.name for path in state.rglob("*") if path.is_file() and b"marzipan" in path.read_bytes()
    ] == []


def test_the_api_rewrites_dossiers_before_it_answers_beside_a_running_job(tmp_path):
    correction = {"text": "No, use furlongs", "accepted": True}
    hers = json.dumps({"text": "how far is the office", "user_id": "ann", "correction": correction})
    log, state, memory = write(tmp_path / "log.jsonl", [hers + "\n"]), tmp_path / "state", tmp_path / "memory"
    runner.run([log], state=state, config=PROJECTION)
    finish(tmp_path, "patterns", "write", "memory", "--state", state)
    assert any("furlongs" in page.read_text() for page in memory.rglob("*.md"))
    with served(tmp_path, "--job", variables={"OPENWORLD_RECOVERY_SNAPSHOT_SECONDS": "600"}) as server:
        server.until(running=True)
        assert server.http.post("/api/forget", json={"user_id": "ann"}).status_code == 200
        assert not any("furlongs" in page.read_text() for page in memory.rglob("*.md"))


def test_a_user_is_forgotten_in_postgresql(tmp_path, postgres_url):
    config = replace(PROJECTION, store=StoreConfig(url=postgres_url))
    hers = [json.dumps({"text": "marzipan pigs", "user_id": "ann", "success": False}) + "\n"] * 15
    log = write(tmp_path / "log.jsonl", [*hers, '{"user_id": "ann", "text": ["marzipan"]}\n'])
    runner.run([log], state=tmp_path / ".openworld", config=config)
    assert "marzipan" in rows(postgres_url)
    (tmp_path / "c.toml").write_text(f'[store]\nurl = "{postgres_url}"')
    said = finish(tmp_path, "forget", "--user", "ann", "--config", "c.toml")
    assert said == "Forgot the user ann: removed 15 outcomes and 1 reject.\n"
    assert "marzipan" not in rows(postgres_url)


def rows(url):
    with closing(open_database(StoreConfig(url=url), Path(), create=False)) as database:
        return database.run(
            lambda c: repr([c.execute(each.select()).all() for each in metadata.sorted_tables])
        )
