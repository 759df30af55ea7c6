"""Simulate an agent against a real `openworld serve`, with the loop open and closed, and count its failures.

Run: python examples/closed_loop.py
docs/internals/feature-quality.md says what is simulated, and what the figures do and do not show.
"""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

from make_outcomes import CHECK, SKIP_RATE, START, TOOLS, read_requests

from openworld import Advice, Client, StrategyChooser

# The world, which neither the agent nor the person can see. Rates are of success, by strategy.
NEW_TOPIC, HARMED_TOPIC = "signature", "flights"
USUAL_RATES = {"main_context": 0.95, "subagent": 0.80, "background_subagent": 0.70}
NEW_TOPIC_RATES = {"main_context": 0.10, "subagent": 0.90, "background_subagent": 0.10}
HARMFUL_LEARNING, HARM_RATE = "always-cheapest-fare", 0.7
LEARNING_WORTH = 0.15  # every other learning helps, so disabling the wrong one costs this much
AFFECTED_SHARE = 0.1  # of the traffic, for each of the two topics
CALM_SHARE = 0.25  # of the run passes before the new topic and the harmful learning come
SECONDS_APART = 60
# A second agent calls tools, and sometimes buys without checking the budget.
CHECKED_RATE, UNCHECKED_RATE = 0.95, 0.10
HEED_RATE = 0.8  # of warnings. A model does not always do as it is told

# The job catches up this often, so a busy machine changes no figure. Advice is that many requests stale.
ROUND = 25
VISIT = 100  # requests between the person's looks at the gaps
OBEYED = ("disable_learning", "adjust_strategy")
NO_ADVICE = "the server gave no advice, so this run would measure nothing"

OPEN, ADVISED, CLOSED = LOOPS = ("open", "advice only", "closed")
UNHOOKED, HOOKED = HOOKS = ("no hook", "hook")


@dataclass(frozen=True)
class Task:
    """A request and its luck, which is the same in every loop."""

    topic: str
    text: str
    learning: str | None
    luck: float
    harmed: bool

    @property
    def affected(self) -> bool:
        return self.topic == NEW_TOPIC or self.learning == HARMFUL_LEARNING


def make_tasks(seed: int, count: int) -> list[Task]:
    texts = defaultdict(list)
    for topic, text in read_requests(Path(__file__).with_name("requests.txt")):
        texts[topic].append(text)
    others = sorted(set(texts) - {NEW_TOPIC, HARMED_TOPIC})
    rng, tasks = random.Random(seed), []
    for number in range(count):
        calm = number < CALM_SHARE * count
        shares = [0 if calm else AFFECTED_SHARE, AFFECTED_SHARE, 1 - 2 * AFFECTED_SHARE]
        (topic,) = rng.choices([NEW_TOPIC, HARMED_TOPIC, rng.choice(others)], shares)
        learning = None if topic == NEW_TOPIC else f"how-to-{topic}"
        if topic == HARMED_TOPIC:
            learning = None if calm else HARMFUL_LEARNING
        tasks.append(Task(topic, rng.choice(texts[topic]), learning, rng.random(), rng.random() < HARM_RATE))
    return tasks


def perform(task: Task, strategy: str, learnings: tuple[str, ...]) -> dict[str, Any]:
    """Return how a task ended, as an outcome's fields."""
    rate = (NEW_TOPIC_RATES if task.topic == NEW_TOPIC else USUAL_RATES)[strategy]
    if task.learning not in (None, HARMFUL_LEARNING, *learnings):
        rate -= LEARNING_WORTH
    ending: dict[str, Any] = {"success": task.luck < rate, "strategy": strategy}
    if learnings:
        ending["learning"] = {"id": learnings[0]}
    if HARMFUL_LEARNING in learnings and task.harmed:
        ending |= {"success": False, "attribution": {"value": -0.6}}
    return ending


class Agent:
    """The same code in every loop. With the loop open it reports, and never asks."""

    def __init__(self, client: Client, loop: str, seed: int, count: int) -> None:
        self.client, self.loop, self.seed = client, loop, seed
        self.context = {"loop": loop, "seed": str(seed)}
        self.tasks = make_tasks(seed, count)
        self.chooser = StrategyChooser(USUAL_RATES, seed=seed)
        self.failures: Counter[bool] = Counter()  # by whether the task was affected

    def handle(self, number: int) -> None:
        task = self.tasks[number]
        advice = Advice() if self.loop == OPEN else self.client.advice(task.text, context=self.context)
        if self.loop != OPEN and not advice.answered:
            sys.exit(NO_ADVICE)
        choice = self.chooser.choose(advice, [task.learning] if task.learning else [])
        ending = perform(task, choice.strategy, choice.learnings)
        self.chooser.learn(choice, success=ending["success"])
        moment = START.timestamp() + number * SECONDS_APART
        self.client.report(task.text, context=self.context, id=str(number), time=moment, **ending)
        self.failures[task.affected] += not ending["success"]


class ToolAgent:
    """The same code with and without the hook. It knows of the check only what a warning tells it."""

    def __init__(self, client: Client, loop: str, seed: int, count: int) -> None:
        self.client, self.loop, self.seed = client, loop, seed
        self.context = {"loop": loop, "seed": str(seed)}
        self.tasks, self.rng = make_tasks(seed, count), random.Random(-seed)
        self.failures: Counter[bool] = Counter()  # by whether the task needs the check
        self.warnings: Counter[bool] = Counter()  # by whether the run had skipped it

    def handle(self, number: int) -> None:
        task = self.tasks[number]
        is_careless, heeds = self.rng.random() < SKIP_RATE, self.rng.random() < HEED_RATE
        needs_check = CHECK in TOOLS[task.topic]
        steps: list[dict[str, object]] = []
        for tool in TOOLS[task.topic]:
            if tool == CHECK and is_careless:
                continue
            for fix in self.hook(task, steps, tool) if self.loop == HOOKED else ():
                self.warnings[needs_check and is_careless] += 1
                if heeds and (told := re.search(r"Call (\S+) before", fix)):
                    steps.append({"tool": told[1]})
            steps.append({"tool": tool})
        success = task.luck < (
            UNCHECKED_RATE if needs_check and {"tool": CHECK} not in steps else CHECKED_RATE
        )
        moment = START.timestamp() + number * SECONDS_APART
        self.client.report(
            task.text, context=self.context, id=str(number), time=moment, success=success, steps=steps
        )
        self.failures[needs_check] += not success

    def hook(self, task: Task, steps: list[dict[str, object]], tool: str) -> list[str]:
        advice = self.client.step_advice(task.text, context=self.context, steps=steps, planned={"tool": tool})
        if not advice.answered:
            sys.exit(NO_ADVICE)
        return [warning.fix for warning in advice.warnings]


def call(url: str, path: str, body: object = None) -> Any:
    data = None if body is None else json.dumps(body).encode()
    request = Request(f"{url}/api/{path}", data, {"Content-Type": "application/json"})
    with build_opener(ProxyHandler({})).open(request, timeout=120) as answer:
        return json.load(answer)


def triage(url: str) -> None:
    """Play the person: give each confirmed gap, once, its best solution of a kind that the agent obeys."""
    for listed in call(url, "gaps?status=confirmed&limit=500")["items"]:
        gap = call(url, f"gaps/{listed['id']}")
        if gap["context"]["loop"] != CLOSED or any(each["applied_at"] for each in gap["solutions"]):
            continue
        if best := next((each for each in gap["solutions"] if each["action"]["kind"] in OBEYED), None):
            call(url, f"gaps/{gap['id']}/apply", {"solution_id": best["id"], "reason": "simulated triage"})
            print(f"seed {gap['context']['seed']}: {gap['title']!r} gets {best['action']}", file=sys.stderr)


def catch_up(url: str, client: Client, count: int) -> None:
    deadline = time.monotonic() + 600  # the first time, the model may have to be downloaded
    client.flush(600)
    while (status := call(url, "status"))["outcome_count"] < count or status["queued_command_count"]:
        if time.monotonic() > deadline:
            sys.exit(f"the job has counted {status['outcome_count']} of {count} outcomes")
        time.sleep(0.05)


@contextmanager
def serving() -> Iterator[str]:
    """Yield the URL of a new server and its job, with none of your settings but the model's."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith("OPENWORLD_") or "_EMBEDDING_" in k}
    with TemporaryDirectory() as state:
        command = [sys.executable, "-m", "openworld", "serve", "--job", "--port", "0", "--state", state]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=kept) as server:
            try:
                assert server.stdout is not None
                yield (server.stdout.readline() or sys.exit("the server did not start")).split()[-1]
            finally:
                server.terminate()
                server.communicate()


def simulate(seeds: int, count: int, loops: list[str]) -> list[Agent | ToolAgent]:
    with serving() as url, Client(url, timeout=120) as client:
        agents = [
            (ToolAgent if loop in HOOKS else Agent)(client, loop, seed, count)
            for seed in range(1, seeds + 1)
            for loop in loops
        ]
        for done in range(1, count + 1):
            for agent in agents:
                agent.handle(done - 1)
            if done % ROUND == 0:
                catch_up(url, client, done * len(agents))
            if done % VISIT == 0:
                triage(url)
                catch_up(url, client, done * len(agents))
    return agents


def show(agents: list[Agent | ToolAgent], loops: list[str]) -> None:
    print("Simulated failures: on the affected topics / elsewhere")
    print("seed", *(f"{loop:>14}" for loop in loops))
    rows = {seed: [a for a in agents if a.seed == seed] for seed in sorted({a.seed for a in agents})}
    for name, row in [*rows.items(), ("all", agents)]:
        totals = (sum((a.failures for a in row if a.loop == loop), Counter()) for loop in loops)
        print(f"{name:>4}", *(f"{total[True]:>7} / {total[False]:<4}" for total in totals))
    if HOOKED in loops:
        warnings = sum((a.warnings for a in agents if isinstance(a, ToolAgent)), Counter())
        print(f"Warnings: {warnings[True]} in runs that had skipped the check, {warnings[False]} in others")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=5, help="how many runs of each loop (default: 5)")
    parser.add_argument("--requests", type=int, default=1_200, help="in each run (default: 1200)")
    parser.add_argument(
        "--loops", nargs="+", choices=LOOPS + HOOKS, default=LOOPS + HOOKS, help="which to run (default: all)"
    )
    options = parser.parse_args()
    show(simulate(options.seeds, options.requests, options.loops), options.loops)
