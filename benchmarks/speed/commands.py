"""Rows of what a person or an agent waits for: a command, or a server's first answer."""

import json
import signal
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from urllib.request import ProxyHandler, Request, build_opener

from benchmarks.speed import agents
from benchmarks.speed.processes import Process, Usage, run_arguments
from benchmarks.speed.runs import Row, Runs, beside, ratio

STORED = 3_000  # outcomes in the state that the commands read
A_SIDE = 10_000  # outcomes of each release
AGENT_RUNS = 1_000
TRIES = 3  # of a short command. The median counts


def start(runs: Runs) -> Iterator[Row]:
    one = runs.write(runs.traffic.lines(1))
    commands = {
        "`--help`": lambda code: ["--help"],
        "`gaps list`": lambda code: ["gaps", "list", "--state", _state(runs, code)],
        "`run` on one record": lambda code: run_arguments(one.source, runs.new_name()),
    }
    for name, arguments in commands.items():
        tries = [[_command(*arguments(code), code=code) for code in runs.both] for _ in range(TRIES)]
        sides = list(zip(*tries, strict=True))
        yield beside(name, "{:.2f} s", *(median(each.cpu_seconds for each in side) for side in sides))
    yield beside(
        "its peak memory", "{:,.0f} MB", *(median(each.megabytes for each in side) for side in sides)
    )


def advice(runs: Runs) -> Iterator[Row]:
    def first_answer(code: Path | None) -> float:
        server = Process(
            "openworld", "serve", "--no-job", "--port", 0, "--state", _state(runs, code), code=code
        )
        try:
            url = server.read_line().split()[-1]
            question = json.dumps({"text": runs.traffic.texts[-1], "context": {"tenant": "0"}}).encode()
            request = Request(f"{url}/api/advice", question, {"Content-Type": "application/json"})
            opener, asked = build_opener(ProxyHandler({})), time.monotonic()
            with opener.open(request):
                return (time.monotonic() - asked) * 1000
        finally:
            server.signal(signal.SIGTERM)
            server.wait()

    yield beside("the first advice after a start, by the clock", "{:,.0f} ms", *map(first_answer, runs.both))


def compare(runs: Runs) -> Iterator[Row]:
    side = runs.scaled(A_SIDE)
    lines = enumerate(runs.traffic.lines(2 * side, ready=True))
    given = runs.write(line | {"release": "ab"[number // side]} for number, line in lines)
    used = (
        _command("compare", "--releases", "a", "b", "--state", runs.state(given, code), code=code)
        for code in runs.both
    )
    yield beside(f"`compare --releases`, {side:,} a side", "{:.1f} s", *(each.cpu_seconds for each in used))


def outcomes(runs: Runs) -> Iterator[Row]:
    """Beside `gaps list`, which is nearly all start-up."""
    given = runs.write(agents.chats(runs.traffic, runs.scaled(AGENT_RUNS), scored=False))
    state = ["--state", runs.state(given)]
    least = _command("gaps", "list", *state).cpu_seconds
    for options in ("", " --search card", " --to-review"):
        seconds = _command("outcomes", "list", *options.split(), *state).cpu_seconds
        measure = f"`outcomes list{options}`, {given.size:,} agent runs"
        yield measure, f"{seconds:.2f} s", f"`gaps list`: {least:.2f} s", ratio(least, seconds)


def _command(*arguments: object, code: Path | None = None) -> Usage:
    return Process("openworld", *arguments, code=code).wait()


def _state(runs: Runs, code: Path | None) -> Path:
    return runs.state(runs.first_texts(runs.scaled(STORED)), code)
