"""The store's contract on a real PostgreSQL, and what only a server can do to a job."""

import json
import os
import shutil
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing

import psycopg
import pytest

from openworld.flows.runtime import runner
from openworld.flows.store import open_store
from openworld.flows.store.backends import open_database
from openworld.schemas.commands import ResetNovelty
from openworld.schemas.config import Config, StoreConfig
from openworld.schemas.errors import OpenworldError, UsageError
from tests.flows.queries.test_emerging import *  # noqa: F403
from tests.flows.store.rows import CONTEXT, accepted, event, update
from tests.flows.store.test_contract import *  # noqa: F403
from tests.flows.store.test_contract import contents
from tests.flows.store.test_database import differences
from tests.flows.store.test_finding import *  # noqa: F403
from tests.flows.store.test_releases import *  # noqa: F403
from tests.flows.store.test_search import *  # noqa: F403
from tests.flows.store.write.test_alerts import *  # noqa: F403 - these all run here with the fixtures below
from tests.flows.traffic import PROJECTION, stored, traffic, write
from tests.integration.postgres_server import PASSWORD, empty_database

LINES = traffic(800)


@pytest.fixture
def new_store(postgres_url, tmp_path):
    with ExitStack() as stack:

        def new(**settings):
            config = StoreConfig(**{"url": postgres_url} | settings)
            return stack.enter_context(closing(open_store(config, tmp_path, create=True)))

        yield new


@pytest.fixture
def store(new_store):
    return new_store()


def run(state, lines, url=None, **options):
    config = Config(embedding=PROJECTION.embedding, store=StoreConfig(url=url))
    return runner.run([write(state.parent / "log.jsonl", lines)], state=state, config=config, **options)


def results(state, url=None):
    with closing(open_store(StoreConfig(url=url), state, create=False)) as store:
        return contents(store)


def openworld(folder, url, *arguments):
    variables = os.environ | {"OPENWORLD_STORE_URL": url}
    command = [sys.executable, "-m", "openworld", *arguments]
    return subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True, timeout=60)


def test_migrations_and_tables_agree(postgres_url, tmp_path):
    database = open_database(StoreConfig(url=postgres_url), tmp_path, create=True)
    with closing(database), database.transaction() as connection:
        assert differences(connection) == []


def test_processes_may_migrate_and_write_at_once(postgres_url, new_store):
    script = """
import pathlib, sys, psycopg
from openworld.flows.store import open_store
from openworld.schemas.commands import ResetNovelty
from openworld.schemas.config import StoreConfig
from tests.flows.queries.test_emerging import *  # noqa: F403
from tests.flows.store.rows import accepted, reject, update
print(flush=True), input()
store, name = open_store(StoreConfig(url=sys.argv[1]), pathlib.Path(), create=True), sys.argv[2]
for n in range(1, 11):
    store.write([update(n, context_hash=name, outcomes=[accepted(n)], rejects=[reject(n)])])
    store.queue(ResetNovelty(context_hash=name))
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with ExitStack() as stack:
        commands = [[sys.executable, "-c", script, postgres_url, name] for name in "abc"]
        processes = [stack.enter_context(subprocess.Popen(command, **pipes)) for command in commands]
        for process in processes:
            process.stdout.readline()
        for process in processes:
            os.write(process.stdin.fileno(), b"\n")
        assert [process.wait(60) for process in processes] == [0, 0, 0]
    store = new_store()
    assert (len(contents(store)["outcomes"]), len(contents(store)["rejects"])) == (30, 10)
    assert [command.number for command in store.commands_after(0)] == list(range(1, 31))


def test_a_commit_whose_answer_is_lost_counts_once(store, monkeypatch):
    commit, lose = psycopg.Connection.commit, []

    def commit_and_lose_the_answer(connection):
        commit(connection)
        if lose and lose.pop():
            connection.close()
            raise psycopg.OperationalError("server closed the connection unexpectedly")

    monkeypatch.setattr(psycopg.Connection, "commit", commit_and_lose_the_answer)
    lose.append(True)
    assert store.queue(ResetNovelty(context_hash=CONTEXT)) == 1
    lose.append(True)
    store.write([update(n, full=n == 1, outcomes=[accepted(n)], events=[event(n)]) for n in (1, 2)])
    assert not lose
    assert len(store.commands_after(0)) == 1
    assert contents(store)["events"] == [event(1), event(2)]


def test_a_run_outlives_a_database_crash(postgres_server, postgres_url, tmp_path, caplog, monkeypatch):
    run(tmp_path / "clean", LINES)
    commit, revival = psycopg.Connection.commit, threading.Timer(0.5, postgres_server.start)

    def crash_in_the_first_write_of_outcomes(connection):
        wrote = """
            SELECT 1 FROM pg_locks WHERE relation = to_regclass('outcomes') AND pid = pg_backend_pid()
            HAVING bool_or(mode = 'RowExclusiveLock') AND NOT bool_or(mode = 'AccessExclusiveLock')
        """  # a migration writes to the table too, and has it to itself
        if revival.ident is None and connection.execute(wrote).fetchone():
            postgres_server.stop()
            revival.start()
        commit(connection)

    monkeypatch.setattr(psycopg.Connection, "commit", crash_in_the_first_write_of_outcomes)
    run(tmp_path / "state", LINES, postgres_url)
    revival.join()
    assert "trying again" in caplog.text
    assert results(tmp_path, postgres_url) == results(tmp_path / "clean")


def test_a_long_outage_ends_in_one_line(postgres_server, new_store):
    store = new_store(retry_seconds=0.3)
    postgres_server.stop("fast")
    with pytest.raises(OpenworldError, match=r"^cannot use the store .*refused; gave up after 0.3 s$"):
        store.write([update(1)])


def test_a_query_that_gets_no_answer_is_given_up_and_the_store_recovers(postgres_url, new_store):
    new_store()
    store = new_store(timeout_seconds=1, retry_seconds=0.1)
    with psycopg.connect(postgres_url) as blocker:
        blocker.execute("LOCK TABLE contexts")
        with pytest.raises(OpenworldError, match=r"no answer in 1 s \(store.timeout_seconds\); gave up"):
            store.write([update(1, outcomes=[accepted(1)])])
    new_store().write([update(1, outcomes=[accepted(1)])])
    assert len(contents(store)["outcomes"]) == 1


def test_an_unreachable_server_is_one_line_without_retries(postgres_server, tmp_path):
    postgres_server.stop()
    done = openworld(tmp_path, postgres_server.url, "gaps", "list")
    place = f"postgresql://127.0.0.1:{postgres_server.port}/postgres"
    assert (done.returncode, done.stderr) == (1, f"Error: cannot use the store {place}: Connection refused\n")


def test_the_password_may_come_from_a_file_or_a_variable(
    postgres_server, postgres_url, new_store, tmp_path, monkeypatch
):
    bare = postgres_url.replace(f":{PASSWORD}", "").replace("postgresql:", "postgres:")
    (tmp_path / "password").write_text(f"{PASSWORD}\n")
    assert new_store(url=bare, password_file=str(tmp_path / "password")).context_hashes() == []
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    assert new_store(url=bare).context_hashes() == []


@pytest.mark.parametrize(
    "password", ["hunter2", "a@hunter2", "1/hunter2", "hunter2%zz", "a?hunter2", "a hunter2"]
)
def test_no_error_shows_a_password(postgres_server, new_store, password):
    with pytest.raises(OpenworldError) as raised:
        new_store(url=postgres_server.url.replace(PASSWORD, password))
    assert "hunter2" not in str(raised.value)


def test_a_database_that_cannot_hold_every_text_is_refused(postgres_server, new_store):
    with (
        empty_database(postgres_server.url, "TEMPLATE template0 ENCODING 'LATIN1'") as url,
        pytest.raises(UsageError, match="encoding LATIN1"),
    ):
        new_store(url=url)


def test_another_state_folder_is_refused_by_name(postgres_url, tmp_path):
    run(tmp_path / "first", LINES[:50], postgres_url)
    run(tmp_path / "older", LINES[:10])
    before = results(tmp_path, postgres_url)
    for other in ("new", "older"):
        with pytest.raises(UsageError, match=f"belongs to the state folder .*first, and .*{other} holds"):
            run(tmp_path / other, LINES[:20], postgres_url)
    assert results(tmp_path, postgres_url) == before


def test_a_restored_backup_rewinds_the_store_to_itself(postgres_url, tmp_path):
    run(tmp_path / "state", LINES[:200], postgres_url)
    shutil.copytree(tmp_path / "state", tmp_path / "backup")
    at_backup = results(tmp_path, postgres_url)
    run(tmp_path / "state", LINES[:400], postgres_url)
    run(tmp_path / "backup", [], postgres_url)
    rewound = results(tmp_path, postgres_url)
    del rewound["rejects"], at_backup["rejects"]  # they stay, and a replay finds them there
    assert rewound == at_backup


def test_another_machine_reads_and_queues_without_a_state_folder(postgres_url, tmp_path):
    run(tmp_path / "state", LINES, postgres_url)
    laptop = tmp_path / "laptop"
    laptop.mkdir()
    gap_id = json.loads(openworld(laptop, postgres_url, "gaps", "list", "--json").stdout)[0]["id"]
    assert "is queued" in openworld(laptop, postgres_url, "gaps", "dismiss", gap_id).stdout
    assert list(laptop.iterdir()) == []
    run(tmp_path / "state", [], postgres_url)
    assert {gap.id: gap.status for gap in results(laptop, postgres_url)["gaps"]}[gap_id] == "dismissed"


def test_a_copy_of_the_state_may_not_run_beside_the_job(postgres_server, postgres_url, new_store, tmp_path):
    run(tmp_path / "copy", LINES[:10], postgres_url)
    job, onlooker = new_store(), new_store()
    assert not onlooker.is_held()
    job.hold()
    postgres_server.restart()
    job.commands_after(0)  # as a job does all the time
    assert json.loads(openworld(tmp_path, postgres_url, "status", "--json").stdout)["running"]
    with pytest.raises(OpenworldError, match=r"a job on .* is using the store"):
        run(tmp_path / "copy", LINES[:20], postgres_url)
    job.close()
    assert run(tmp_path / "copy", LINES[:20], postgres_url)


@pytest.mark.parametrize("mode", ["transaction", "session"])
def test_runs_follow_each_other_through_pgbouncer(postgres_server, postgres_url, tmp_path, mode):
    with postgres_server.pgbouncer(postgres_url, mode) as url:
        for count in (100, 200):
            assert run(tmp_path / "state", LINES[:count], url).accepted == 99

        def opened():
            return closing(open_store(StoreConfig(url=url), tmp_path, create=False))

        with opened() as other:
            with opened() as job:
                job.hold()
                assert all(other.is_held() for _ in range(20))  # often enough for the driver to prepare it
                with pytest.raises(OpenworldError, match="is using the store"):
                    other.hold()
            other.hold()  # which waits for the last holder to be gone
        with opened() as reader:
            deadline = time.monotonic() + 10
            while reader.is_held():
                assert time.monotonic() < deadline, "the lock has outlived its job"


@pytest.mark.parametrize("timeout", ["idle_session_timeout", "query_timeout", "idle_transaction_timeout"])
def test_an_idle_job_keeps_its_lock(postgres_server, postgres_url, new_store, timeout):
    onlooker, is_servers = new_store(), timeout == "idle_session_timeout"
    with postgres_server.pgbouncer(
        postgres_url, "transaction", "" if is_servers else f"{timeout} = 1"
    ) as pooled:
        job = new_store(url=f"{postgres_url}?options=-c{timeout}%3D100" if is_servers else pooled)
        job.hold()
        holder = lock_holder(postgres_url)
        time.sleep(2)
        assert lock_holder(postgres_url) == holder != []
        assert onlooker.is_held()
        job.close()


def test_a_job_s_lock_holds_no_snapshot(postgres_url, new_store):
    """One would keep dead rows from VACUUM, and CREATE INDEX CONCURRENTLY from ending."""
    strict = "-cdefault_transaction_isolation%3Dserializable%20-cidle_in_transaction_session_timeout%3D100"
    job = new_store(url=f"{postgres_url}?options={strict}")
    job.hold()
    [holder] = lock_holder(postgres_url)
    for _ in range(20):  # often enough for the driver to prepare its check of the lock
        job.commands_after(0)
    time.sleep(0.3)
    with psycopg.connect(postgres_url) as connection:
        query = "SELECT backend_xmin FROM pg_stat_activity WHERE pid = %s"
        assert connection.execute(query, holder).fetchall() == [(None,)]


def lock_holder(url):
    with psycopg.connect(url) as connection:
        return connection.execute("SELECT pid FROM pg_locks WHERE locktype = 'advisory'").fetchall()


@pytest.mark.parametrize("other_has_ended", [False, True])
def test_a_job_that_lost_its_lock_to_another_writes_no_more(
    postgres_url, new_store, monkeypatch, other_has_ended
):
    monkeypatch.setattr("openworld.flows.store.backends.postgres._HEARTBEAT_SECONDS", 60)  # as if frozen
    job, other = new_store(retry_seconds=0.1), new_store()
    job.hold()
    job.claim("state", "here")
    with psycopg.connect(postgres_url) as connection:
        connection.execute("SELECT pg_terminate_backend(%s)", *lock_holder(postgres_url))
    other.hold()
    other.claim("state", "there")
    if other_has_ended:
        other.close()
    with pytest.raises(OpenworldError, match=r"has taken (it )?over"):
        job.write([update(1, outcomes=[accepted(1)])])
    assert new_store().context_hashes() == []


def test_a_deleted_database_is_filled_again(postgres_url, tmp_path):
    run(tmp_path / "state", LINES[:200], postgres_url)
    before = stored(tmp_path, postgres_url)
    with psycopg.connect(postgres_url) as connection:
        connection.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    config = Config(store=StoreConfig(url=postgres_url, lost_history="accept"))
    runner.run([str(tmp_path / "log.jsonl")], state=tmp_path / "state", config=config)
    assert stored(tmp_path, postgres_url)["gaps"] == before["gaps"] != []
