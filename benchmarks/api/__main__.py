"""How fast the HTTP API answers from a large store while the job writes to it.

    python -m benchmarks.api [--outcomes 1000000] [--gaps 2000] [--rounds 100] [--cpu]

The job reads the sample outcomes, and the rows that it writes are then copied, under new ids, until the
store has the size asked for. During the measurement the real job takes outcomes from the intake as fast
as it can. One client asks each route in turn. Exit status 1 means that a route missed the target.
With --cpu no job runs, and the times are the server's CPU time, which other work on the machine changes less.
"""

import argparse
import json
import os
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path
from threading import Event, Thread

import httpx2

from benchmarks.api.filler import Filler
from openworld.flows.store.backends import open_database
from openworld.flows.store.write.indexing import index_all
from openworld.flows.system.tuning import tuned_process
from openworld.schemas.config import StoreConfig

SAMPLE = Path(__file__).parents[2] / "examples" / "outcomes.jsonl"
TARGET_MS = 200
CONTEXTS = 10
ROUTES = [
    "status",
    "contexts",
    "series",
    "gap-counts",
    "gaps",
    "gaps?status=confirmed&offset=500",
    "gaps?q=expense&sort=latest",
    "gaps?q=priya",
    "gaps?q=the",
    "gaps?q=for",  # in a quarter of the requests, and not in every gap's own text
    "gaps?release=2.3.1",
    "gaps?q=can+you+book+the",
    "gaps/{gap}",
    "gaps/{gap}/failures",
    "gaps/{gap}/series",
    "gaps/{gap}/history",
    "gaps/{gap}/triage",
    "explained",
    "outcomes",
    "outcomes?gap={gap}&verdict=failed",
    "outcomes?unexplained=true",
    "outcomes?user=u-178",
    "outcomes?tool=directory.lookup",
    "outcomes?q=password+reset",
    "outcomes?q=parking&release=2.3.1",  # each is common, and they never meet
    "outcomes?q=the&signal=refused",  # nearly the most that are counted
    "solutions",
    "clusters",
    "clusters?q=parking",
    "clusters?q=the",
    "clusters/{cluster}",
    "clusters/{cluster}/members",
    "fingerprints",
    "events",
    "rejects",
]


def command(state: Path, *words: object) -> list[str]:
    return [sys.executable, "-m", "openworld", *map(str, words), "--state", str(state)]


@contextmanager
def serving(state: Path, job: str) -> Iterator[tuple[str, int]]:
    with subprocess.Popen(
        command(state, "serve", job, "--port", 0), stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            assert server.stdout
            yield f"{server.stdout.readline().split()[-1]}/api/", server.pid
        finally:
            server.terminate()


def feed(url: str, stop: Event) -> None:
    """Post the sample again and again under new ids. The intake's backlog sets the pace."""
    records = [json.loads(line) for line in SAMPLE.read_text().splitlines()]
    latest = max(record["time"] for record in records)
    with httpx2.Client(base_url=url, timeout=120, trust_env=False) as client:
        for turn in count():
            batch = [record | {"id": f"{turn}-{record['id']}", "time": latest} for record in records]
            full = client.post("outcomes", json=batch).status_code != 202
            if stop.wait(0.2 if full else 0):
                return


def measure(
    client: httpx2.Client, rounds: int, clock: Callable[[], float] = time.perf_counter
) -> dict[str, list[float]]:
    """Details are asked of the worst gaps and the largest clusters."""
    ids = {
        noun: [each["id"] for each in client.get(f"{noun}s").json()["items"]] for noun in ("gap", "cluster")
    }
    milliseconds: dict[str, list[float]] = {route: [] for route in ROUTES}
    for turn in range(rounds):
        chosen = {noun: found[turn % len(found)] for noun, found in ids.items()}
        for route, times in milliseconds.items():
            began = clock()
            client.get(route.format(**chosen)).raise_for_status()
            times.append(1000 * (clock() - began))
    return milliseconds


def measure_cpu(url: str, pid: int, rounds: int) -> dict[str, list[float]]:
    def used() -> float:
        ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")

    with httpx2.Client(base_url=url, timeout=120, trust_env=False) as client:
        for which in ("first", "second"):
            began = used()
            client.get("emerging").raise_for_status()
            print(f"The {which} call for emerging topics took {1000 * (used() - began):,.0f} ms.")
        return measure(client, rounds, used)


def measure_under_load(url: str, rounds: int) -> tuple[dict[str, list[float]], float]:
    """Return the times, and how many outcomes a second the job stored meanwhile."""
    stop = Event()
    feeder = Thread(target=feed, args=[url, stop])
    with httpx2.Client(base_url=url, timeout=120, trust_env=False) as client:

        def stored() -> int:
            return int(client.get("status").json()["outcome_count"])

        idle = stored()
        feeder.start()
        try:
            while (before := stored()) == idle:
                time.sleep(0.2)
            began = time.perf_counter()
            return measure(client, rounds), (stored() - before) / (time.perf_counter() - began)
        finally:
            stop.set()
            feeder.join()


@tuned_process()
def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--outcomes", type=int, default=1_000_000)
    parser.add_argument("--gaps", type=int, default=2_000)
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--cpu", action="store_true")
    options = parser.parse_args()
    # The quickest embedder makes the job write the most.
    os.environ |= {"OPENWORLD_EMBEDDING_BACKEND": "projection", "OPENWORLD_SERVER_BACKLOG_RECORDS": "20000"}

    with tempfile.TemporaryDirectory() as folder:
        state, began = Path(folder), time.perf_counter()
        records = SAMPLE.read_text().splitlines()
        novel = {key: json.loads(records[-1])[key] for key in ("time", "context")}  # for a cluster to copy
        records += [json.dumps(novel | {"text": f"repair the tyre of bicycle {n}"}) for n in range(5)]
        subprocess.run(
            command(state, "run", "-"),
            input="\n".join(records).encode(),
            check=True,
            stdout=subprocess.DEVNULL,
        )
        with closing(sqlite3.connect(state / "store.sqlite")) as database, database:
            filler = Filler(database)
            for _ in range(CONTEXTS):
                filler.add_context(options.outcomes // CONTEXTS, options.gaps // CONTEXTS)
        with closing(open_database(StoreConfig(), state, create=False)) as store:
            store.run(index_all, ["words"])
        seconds = time.perf_counter() - began
        print(f"Stored {options.outcomes:,} outcomes and {options.gaps:,} gaps in {seconds:.0f} s.")
        with serving(state, "--no-job" if options.cpu else "--job") as (url, pid):
            if options.cpu:
                milliseconds, rate = measure_cpu(url, pid, options.rounds), None
            else:
                milliseconds, rate = measure_under_load(url, options.rounds)
                print(f"Meanwhile the job stored {rate:,.0f} outcomes a second.")

    print("\n| route | median, ms | 95th percentile, ms |\n| --- | --- | --- |")
    slow = {
        route: statistics.quantiles(times, n=20, method="inclusive")[-1]
        for route, times in milliseconds.items()
    }
    for route, times in milliseconds.items():
        print(f"| `{route}` | {statistics.median(times):.0f} | {slow[route]:.0f} |")
    return int(max(slow.values()) > TARGET_MS or rate == 0)


if __name__ == "__main__":
    sys.exit(main())
