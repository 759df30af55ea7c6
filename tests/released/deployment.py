"""A working folder with openworld's state in it, used as a person would: by commands and over HTTP."""

import json
import os
import socket
import subprocess
import sys
import tarfile
import time
from contextlib import chdir, closing, contextmanager, suppress
from pathlib import Path

import httpx2
import psycopg
from click.testing import CliRunner

import openworld
from openworld.cli import main
from tests.flows.sinks.webhooks.receiver import SECRET, Receiver
from tests.released.scenario import lines

ARCHIVES = Path(__file__).parent
RELEASES = ("6f08fec", "b9c13b7")  # oldest first. Each has a folder here
# Their JSON is kept with the state, as the release printed it.
READINGS = (
    "gaps list --all",
    "gaps status",
    "novelty clusters",
    "novelty fingerprints",
    "novelty status",
    "patterns list",
    "history",
    "history --triage",
    "rejects",
)
_PATIENCE_SECONDS = 120


class Deployment:
    def __init__(self, folder, store_url=None, code=None):
        """`code` is a checkout to run in place of the one that this process has imported."""
        self._code = code
        self.folder, self.state = folder, folder / ".openworld"
        self.settings = {"OPENWORLD_EMBEDDING_BACKEND": "projection"}
        self.settings["PYTHONPATH"] = str(code or Path(openworld.__file__).parents[1])
        if store_url:
            self.settings["OPENWORLD_STORE_URL"] = store_url

    def start(self, *words, **settings):
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "openworld", *map(str, words)],
            cwd=self.folder,
            env=os.environ | self.settings | settings,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def call(self, *words, **settings):
        """Return the exit status, stdout and stderr."""
        if self._code is None:  # in this process, which is much quicker
            with chdir(self.folder):
                runner = CliRunner(env=self.settings | settings, catch_exceptions=False)
                result = runner.invoke(main, list(map(str, words)))
            return result.exit_code, result.stdout, result.stderr
        with self.start(*words, **settings) as process:
            output = process.communicate()
        return process.returncode, *output

    def do(self, *words, **settings):
        status, stdout, stderr = self.call(*words, **settings)
        assert status == 0, stderr
        return stdout

    def read(self, *words, **settings):
        return json.loads(self.do(*words, "--json", **settings))

    def export(self, dataset):
        return json.loads(self.do("export", dataset, "--format", "json"))

    def gaps(self):
        return {gap["id"]: gap for gap in self.read("gaps", "list", "--all")}

    @contextmanager
    def serving(self):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        with (
            self.start("serve", "--no-job", "--port", port) as server,
            httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False) as client,
        ):
            try:
                wait_until(lambda: _answers(client), server)
                yield client
            finally:
                server.terminate()


def go_on(deployment, records):
    """Append `records` to the file that the release read, and run on it."""
    with (deployment.folder / "log.jsonl").open("a") as log:
        log.write(lines(records))
    with closing(Receiver()) as receiver:
        deployment.summary = deployment.read(
            "run",
            "log.jsonl",
            OPENWORLD_WEBHOOKS_URL=receiver.url,
            OPENWORLD_WEBHOOKS_SECRET=SECRET,
            OPENWORLD_WEBHOOKS_DIGEST_AFTER="100",
            OPENWORLD_SINKS_GAPS="gap-events.jsonl",
        )
        deployment.messages = receiver.alerts()
    deployment.alerts = [(each["type"], each["data"]["gap"]["id"]) for each in deployment.messages]


def wait_until(condition, process):
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not condition():
        assert process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.1)


def _answers(client):
    with suppress(httpx2.TransportError):
        return client.get("/api/health").is_success


def unpack(folder, store_url=None, release=RELEASES[0]):
    """Put the release's state in `folder`, and its store at `store_url`. Return what was noted with it."""
    with tarfile.open(ARCHIVES / release / ("postgres.tar.xz" if store_url else "sqlite.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    if store_url:
        with psycopg.connect(store_url) as connection:
            connection.execute((folder / "store.sql").read_bytes())
    return json.loads((folder / "noted.json").read_text())
