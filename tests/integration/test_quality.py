"""A floor under the quality of detection: seeded streams, the default model and settings, and the command.

Each stream is a context of its own, and holds each request of examples/requests.txt once. Every failure has
the same error, so only a request's meaning tells its topic.
"""

import json
import random
import subprocess
import sys
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import pytest

from examples.make_outcomes import read_requests

REQUESTS = read_requests(Path(__file__).parents[2] / "examples/requests.txt")
TOPICS = sorted({topic for topic, _ in REQUESTS} - {"noise"})  # the requests under noise share nothing
SEEDS = range(10)
START, LENGTH = datetime(2025, 3, 3, tzinfo=UTC), timedelta(days=6)
FAILING_RATE, HEALTHY_RATE = 0.85, 0.05
CONTROL_RATES = (0.05, 0.2)


class Stream(NamedTuple):
    name: str
    seed: int
    healthy_rate: float
    new: tuple[str, ...] = ()  # topics that first come in the second half, and fail
    regressed: tuple[str, ...] = ()  # topics that come throughout, and fail in the second half


class Request(NamedTuple):
    topic: str
    late: bool  # in the second half
    record: dict


def with_gaps(seed):
    topics = random.Random(seed).sample(TOPICS, 4)
    return Stream(f"gaps-{seed}", seed, HEALTHY_RATE, new=tuple(topics[:2]), regressed=tuple(topics[2:]))


WITH_GAPS = [with_gaps(seed) for seed in SEEDS]
CONTROLS = [Stream(f"control-{seed}", seed, CONTROL_RATES[seed % 2]) for seed in SEEDS]


def requests(stream):
    rng = random.Random(stream.name)
    for number, (topic, text) in enumerate(REQUESTS):
        moment = rng.uniform(0.5 if topic in stream.new else 0, 1)
        late = moment >= 0.5
        failing = late and topic in stream.new + stream.regressed
        failed = rng.random() < (FAILING_RATE if failing else stream.healthy_rate)
        record = {
            "id": f"{stream.name}/{number}",
            "time": (START + moment * LENGTH).isoformat(),
            "text": text,
            "context": {"agent": stream.name},
            "session_id": f"session-{number}",
            "success": not failed,
            "error": "The request was not completed" if failed else None,
        }
        yield Request(topic, late, record)


@pytest.fixture(scope="module")
def openworld(tmp_path_factory):
    """Run every stream, and return a way to call the command on the result."""
    folder = tmp_path_factory.mktemp("quality")

    def call(*arguments):
        command = [sys.executable, "-m", "openworld", *arguments, "--state", folder / "state"]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stderr
        return result.stdout

    records = [request.record for stream in WITH_GAPS + CONTROLS for request in requests(stream)]
    source = folder / "outcomes.jsonl"
    source.write_text("".join(json.dumps(each) + "\n" for each in sorted(records, key=lambda r: r["time"])))
    call("run", source)
    return call


@pytest.fixture(scope="module")
def outcomes(openworld):
    stored = {outcome["id"]: outcome for outcome in json.loads(openworld("export", "outcomes", "--json"))}
    assert len(stored) == len(REQUESTS) * len(WITH_GAPS + CONTROLS)
    return stored


@pytest.fixture(scope="module")
def alarms(openworld):
    """The ids of the gaps that were ever confirmed, by stream."""
    ids = defaultdict(list)
    for gap in json.loads(openworld("gaps", "list", "--all", "--json")):
        if gap["confirmed_at"]:
            ids[gap["context"]["agent"]].append(gap["id"])
    return ids


def found_topics(stream, gap_ids, outcomes):
    """A gap finds a failing topic if most of its failures are of that topic. A second such gap adds none."""
    failures = defaultdict(Counter)
    for request in requests(stream):
        if not request.record["success"]:
            failures[outcomes[request.record["id"]]["gap_id"]][request.topic] += 1
    return {
        topic
        for topic in stream.new + stream.regressed
        if any(failures[id_][topic] > failures[id_].total() / 2 for id_ in gap_ids)
    }


def test_each_failing_topic_gets_one_gap(outcomes, alarms):
    found = sum(len(found_topics(stream, alarms[stream.name], outcomes)) for stream in WITH_GAPS)
    confirmed = sum(len(alarms[stream.name]) for stream in WITH_GAPS)
    planted = sum(len(stream.new + stream.regressed) for stream in WITH_GAPS)
    f1 = 2 * found / (confirmed + planted)
    print(f"gap F1 {f1:.3f}: {confirmed} gaps found {found} of {planted} failing topics")
    assert f1 >= 0.85


def test_failures_that_ignore_the_topic_raise_next_to_no_alarm(alarms):
    false_alarms = sum(len(alarms[stream.name]) for stream in CONTROLS)
    print(f"{false_alarms} false alarms on {len(CONTROLS)} control streams")
    assert false_alarms <= 2


def novelty_auroc(stream, outcomes):
    """Return the chance that a new topic's request scores above one of a topic that has been served."""
    new, served = [], []
    for request in requests(stream):
        if request.late and request.topic != "noise":
            (new if request.topic in stream.new else served).append(outcomes[request.record["id"]]["novelty"])
    return mean((one > other) + (one == other) / 2 for one in new for other in served)


def test_a_new_topic_is_more_novel_than_those_that_have_been_served(outcomes):
    auroc = mean(novelty_auroc(stream, outcomes) for stream in WITH_GAPS)
    print(f"novelty AUROC {auroc:.3f}")
    assert auroc >= 0.9
