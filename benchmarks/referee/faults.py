"""Score the product on faults that are no topic, and on rare topics in busy traffic.

The requests are real. The tools, errors and failures are planted from a seed.
benchmarks/README.md gives the method.
"""

import argparse
import json
import random
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.referee.planted import (
    ONE_OFF,
    SPAN,
    START,
    Corpus,
    Request,
    average,
    confirmed,
    read_corpus,
    run_product,
    score_gaps,
)

SHARED_TOOLS = ["get_profile", "search_docs", "check_rights", "send_message", "write_note", "convert_units"]
MESSAGES = [
    "401 Unauthorized: the token for client {word}-{n} expired {m} s ago",
    "ReadTimeout: no answer from 10.{m}.0.{n}:8443 after {m}00 ms",
    "ValidationError: field 'items[{m}].amount' must be positive, got -{n}",
    "429 Too Many Requests: {n} tokens asked, retry in {m}.{n}s (request req_{hex})",
    "KeyError: no column '{word}' in the result of query {hex}",
    "JSONDecodeError: Expecting ',' delimiter: line {m} column {n}",
    "PermissionDenied: /srv/data/{word}/{hex}.pdf is not readable",
    "The prompt has {n}{m} tokens, more than the model's window",
    "503 Service Unavailable: upstream {word}-{m} has no healthy host",
    "deadlock detected: process {n} waits for transaction {hex}",
]
WORDS = ["amber", "birch", "cedar", "delta", "ember", "fjord", "grove", "heron", "iris", "juniper"]


@dataclass(frozen=True)
class Run(Request):
    fields: dict[str, Any] = field(default_factory=dict)

    def record(self) -> dict[str, Any]:
        return super().record() | self.fields


def _message(template: str, rng: random.Random) -> str:
    return template.format(
        n=rng.randrange(1, 255),
        m=rng.randrange(1, 60),
        word=rng.choice(WORDS),
        hex=f"{rng.getrandbits(48):012x}",
    )


def fault_stream(corpus: Corpus, seed: int, control: bool = False, size: int = 8000) -> list[Request]:
    """Return six days of tool-using traffic. A run's label is the fault that it met, or else its intent."""
    rng = random.Random(seed)
    rows = rng.sample([row for row, (_, label) in enumerate(corpus) if label != ONE_OFF], size)
    intents = sorted({corpus[row][1] for row in rows})
    loud, also_loud, silent, flaky, *_ = rng.sample(SHARED_TOOLS, len(SHARED_TOOLS))
    first, second, third, on_topic, harmless, *_ = rng.sample(MESSAGES, len(MESSAGES))
    common = [label for label in intents if sum(corpus[row][1] == label for row in rows) >= 45]
    with_error, without_error = rng.sample(common, 2)
    models = rng.sample(["small", "medium", "large"], 3)
    onsets = defaultdict(lambda: 2.0 if control else rng.uniform(0.25, 0.5))

    stream: list[Request] = []
    for n, row in enumerate(rows):
        (text, label), at = corpus[row], n / size
        tools = [
            "plan",
            *(tool for tool in SHARED_TOOLS if rng.random() < 0.05),
            f"api_{intents.index(label) % 25}",
        ]
        model = rng.choices(models, [0.04, 0.36, 0.6])[0]
        faults = [  # name, whether this run meets it, its failure rate, its error
            ("tool with an error", loud in tools, 0.9, first),
            ("tool with an error, at times", also_loud in tools, 0.4, second),
            ("tool with no error", silent in tools, 0.6, None),
            ("model", model == models[0], 0.6, None),
            ("new error anywhere", rng.random() < 0.01, 1.0, third),
            ("topic with an error", label == with_error, 0.85, on_topic),
            ("topic with no error", label == without_error, 0.85, None),
        ]
        met = next(
            (fault for fault in faults if fault[1] and at >= onsets[fault[0]] and rng.random() < fault[2]),
            None,
        )
        failed = bool(met) or rng.random() < 0.05
        error = met[3] if met else None
        if not failed and flaky in tools and rng.random() < 0.7:
            error = harmless  # the agent tried again and got through
        fields = {
            "tools": tools,
            "attributes": {"model": model, "region": rng.choice(WORDS)},
            "error": error and _message(error, rng),
        }
        stream.append(
            Run(
                f"r{n}", START + SPAN * at, row, text, met[0] if met else label, not failed, bool(met), fields
            )
        )
    return stream


def busy_stream(corpus: Corpus, seed: int, control: bool = False, size: int = 100_000) -> list[Request]:
    """Return six days of busy traffic, in which five intents are each 1 request in 2,500 and fail."""
    rng = random.Random(seed)
    rows = defaultdict(list)
    for row, (_, label) in enumerate(corpus):
        rows[label].append(row)
    rows.pop(ONE_OFF, None)
    rare = rng.sample(sorted(rows), 5)
    usual = [row for label in rows if label not in rare for row in rows[label]]
    drawn = rng.choices(usual, k=size) + [
        row for label in rare for row in rng.choices(rows[label], k=size // 2500)
    ]
    rng.shuffle(drawn)
    planted = [corpus[row][1] in rare and not control for row in drawn]
    return [
        Request(
            f"r{n}",
            START + SPAN * n / len(drawn),
            row,
            *corpus[row],
            rng.random() >= (0.9 if bad else 0.02),
            bad,
        )
        for n, (row, bad) in enumerate(zip(drawn, planted, strict=True))
    ]


def score(command: str, stream: list[Request], control: bool) -> dict[str, float]:
    found = confirmed(*run_product(command, "", stream)[:2])
    return {"false_alarms": len(found)} if control else score_gaps(stream, found) | {"gaps": len(found)}


def main() -> None:
    streams = {"faults": fault_stream, "busy": busy_stream}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("test", choices=streams)
    parser.add_argument("corpus", type=Path, help="CSV with the columns text and label")
    parser.add_argument("--control", action="store_true", help="plant nothing, and count false alarms")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--command", default="openworld")
    args = parser.parse_args()
    corpus = read_corpus(args.corpus)
    made = (streams[args.test](corpus, seed, args.control) for seed in args.seeds)
    print(json.dumps(average(score(args.command, stream, args.control) for stream in made)))


if __name__ == "__main__":
    main()
