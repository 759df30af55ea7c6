"""Nobody hears of a gap that a crash rewinds, and everybody hears once of one that it does not."""

import os
import subprocess
import sys
import time
from contextlib import ExitStack, closing

import pytest

from openworld.flows.store import open_store
from openworld.schemas.config import StoreConfig
from openworld.schemas.errors import OpenworldError
from tests.flows.sinks.webhooks.receiver import SECRET, Receiver
from tests.flows.traffic import traffic, write

LINES = traffic(1500)


class Job:
    def __init__(self, folder, stack):
        self.folder, self._stack = folder, stack
        self.receiver = stack.enter_context(closing(Receiver()))
        self.store = StoreConfig()
        folder.mkdir()
        write(folder / "log.jsonl", LINES)
        write(folder / "aside.jsonl", ['{"text": "hello", "context": {"tenant": "aside"}}\n'])

    def start(self, *arguments, snapshot_seconds=0.05):
        settings = {
            "EMBEDDING_BACKEND": "projection",
            "RECOVERY_SNAPSHOT_SECONDS": str(snapshot_seconds),
            "STORE_URL": self.store.url or "",
            "WEBHOOKS_URL": self.receiver.url,
            "WEBHOOKS_SECRET": SECRET,
            "WEBHOOKS_DIGEST_AFTER": "1000",
        }
        variables = {f"OPENWORLD_{name}": value for name, value in settings.items()}
        process = subprocess.Popen(
            [sys.executable, "-m", "openworld", "run", *arguments],
            cwd=self.folder,
            env=os.environ | variables | {"no_proxy": "127.0.0.1"},
        )
        self._stack.callback(kill, process)
        return process

    def run(self, *arguments):
        assert self.start(*arguments).wait(120) == 0

    def look(self, query):
        try:
            with closing(open_store(self.store, self.folder / ".openworld", create=False)) as store:
                return query(store)
        except OpenworldError:
            return None

    def heard(self):
        return [alert["id"] for alert in self.receiver.alerts()]


@pytest.fixture
def new_job(tmp_path):
    with ExitStack() as stack:
        yield lambda name: Job(tmp_path / name, stack)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    """The ids that one undisturbed process sends."""
    with ExitStack() as stack:
        job = Job(tmp_path_factory.mktemp("clean") / "job", stack)
        job.run("log.jsonl")
        assert job.heard()
        return sorted(job.heard())


def kill(process):
    process.kill()
    process.wait()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def gaps(store):
    with store.reading() as reader:
        return reader.gaps()


def test_an_alert_that_no_snapshot_covers_is_never_sent(new_job):
    job = new_job("job")
    process = job.start("log.jsonl", "--follow", snapshot_seconds=3600)
    wait_until(lambda: job.look(lambda store: store.outbox.waiting()))
    time.sleep(0.5)  # for a sender that would not wait
    kill(process)
    job.run("aside.jsonl")
    assert (job.look(gaps), job.heard()) == ([], [])


def test_a_cluster_sends_each_message_once_while_it_runs(new_job, clean, postgres_url):
    job = new_job("job")
    job.store = StoreConfig(url=postgres_url)
    process = job.start("log.jsonl", "--follow", "--processes", "2")
    wait_until(lambda: len(job.heard()) >= len(clean) or process.poll() is not None)
    process.terminate()
    assert process.wait(60) == 0
    assert sorted(job.heard()) == clean


def test_a_kill_as_a_message_arrives_rewinds_none_and_loses_none(new_job, clean, postgres_url):
    job = new_job("job")
    job.store = StoreConfig(url=postgres_url)
    for length in (450, len(LINES)):
        write(job.folder / "log.jsonl", LINES[:length])
        count = len(job.receiver.requests)
        job.receiver.answering.clear()
        process = job.start("log.jsonl", "--follow")
        wait_until(lambda count=count: len(job.receiver.requests) > count)
        kill(process)
        job.receiver.answering.set()
        unanswered = job.heard()[-1]
        job.run("aside.jsonl")  # rewinds, and reads nothing that could bring an alert back
        assert job.heard().count(unanswered) == 2
    job.run("log.jsonl")
    assert set(job.heard()) == set(clean)
    assert len(job.heard()) == len(clean) + 2
