"""Real processes of one job, each with its own state folder, and the traffic that they are tested on."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, closing

from openworld.flows.store import open_store
from openworld.schemas.config import StoreConfig
from openworld.schemas.errors import OpenworldError
from tests.flows.traffic import stored, traffic

TENANTS = ("north", "south", "east", "west")


def four_tenants(count):
    half = count // 2
    others = [line.replace("north", "east").replace("south", "west") for line in traffic(half, seed=2)]
    return [line for pair in zip(traffic(half), others, strict=True) for line in pair]


def by_tenant(line):
    """With each context in one partition, every run takes its outcomes in the same order."""
    return next((number for number, tenant in enumerate(TENANTS) if tenant in line), 0)


def usable(lines):
    return sum("broken" not in line for line in lines)


def wait_until(condition, processes=(), pause=0.02):
    deadline = time.monotonic() + 90
    while not condition():
        for process in processes:
            assert process.poll() is None, process.log.read_text()
        assert time.monotonic() < deadline
        time.sleep(pause)


def assert_same(results, clean):
    for name in clean:
        assert results[name] == clean[name], name


class Cluster:
    def __init__(self, folder, store_url=None):
        self.folder = folder
        self.store_url = store_url
        self.settings = {"embedding_backend": "projection", "recovery_snapshot_seconds": 0.2}
        self._processes = []
        with ExitStack() as ports:
            servers = [ports.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(3)]
            self.peers = [f"127.0.0.1:{server.getsockname()[1]}" for server in servers]

    def state(self, index=0):
        return self.folder / f"state-{index}"

    def start(self, *arguments, index=0, of=1, **settings):
        """Start process `index` of `of`. Its stderr goes to the file `log`."""
        settings = {
            "store_url": self.store_url or "",
            "state": self.state(index),
            **self.settings,
            **settings,
        }
        place = ["--process-id", str(index), "--peers", ",".join(self.peers[:of])] if of > 1 else []
        log = self.folder / f"{len(self._processes)}.log"
        with log.open("w") as errors:
            process = subprocess.Popen(
                [sys.executable, "-m", "openworld", *arguments, *place],
                cwd=self.folder,
                env=os.environ
                | {f"OPENWORLD_{name.upper()}": str(value) for name, value in settings.items()},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
            )
        process.log = log
        self._processes.append(process)
        return process

    def start_all(self, count, *arguments, **settings):
        return [self.start(*arguments, index=index, of=count, **settings) for index in range(count)]

    def outcome_count(self):
        try:
            with (
                closing(open_store(StoreConfig(url=self.store_url), self.state(), create=False)) as store,
                store.reading() as reader,
            ):
                return sum(context.outcome_count for context in reader.contexts())
        except OpenworldError:
            return 0

    def results(self):
        return stored(self.state(), self.store_url)

    def close(self):
        for process in self._processes:
            with process:
                process.kill()


def finish(*processes, expect=0):
    """Wait for the processes, and return what each printed."""
    printed = [process.communicate(timeout=90)[0] for process in processes]
    logs = [process.log.read_text() for process in processes]
    assert [process.returncode for process in processes] == [expect] * len(processes), logs
    assert not any("Traceback" in log for log in logs), logs
    return printed


def sent(broker, topic):
    return [json.loads(message.value()) for message in broker.messages(topic)]
