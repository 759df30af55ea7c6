"""Score the product on failures that real models made, by what its gaps predict on unseen requests.

Nothing is planted here. benchmarks/README.md gives the method.
"""

import argparse
import csv
import json
import random
import shlex
import socket
import subprocess
import tempfile
import time
import urllib.request
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from benchmarks.referee.planted import SPAN, START, average

Row = dict[str, str]
Gap = dict[str, Any]

FEWEST_PROBES = 10  # unseen requests from which one gap is judged


def read_rows(path: Path, verdict: str = "failed") -> list[Row]:
    with path.open(newline="", encoding="utf-8") as file:
        return [row | {"failed": row[verdict]} for row in csv.DictReader(file) if row["text"].strip()]


def split(rows: Sequence[Row], seed: int) -> tuple[list[Row], list[Row]]:
    """Return the rows to stream, shuffled, and the rows kept unseen."""
    shuffled = random.Random(seed).sample(rows, len(rows))
    if "split" in rows[0]:
        return [r for r in shuffled if r["split"] == "profile"], [r for r in shuffled if r["split"] == "test"]
    return shuffled[: len(rows) * 7 // 10], shuffled[len(rows) * 7 // 10 :]


def records(rows: Sequence[Row]) -> list[dict[str, Any]]:
    """Return what the product may see, spread over six days: no label."""
    return [
        {
            "id": f"r{n}",
            "time": (START + SPAN * n / len(rows)).isoformat(),
            "text": row["text"],
            "success": row["failed"] == "0",
        }
        for n, row in enumerate(rows)
    ]


class Product:
    """One scratch state, driven through the command line and the advice route."""

    def __init__(self, command: str, folder: str) -> None:
        self._command, self._folder = shlex.split(command), Path(folder)

    def argv(self, *words: str) -> list[str]:
        return [*self._command, *words, "--state", str(self._folder / "state")]

    def call(self, *words: str) -> str:
        return subprocess.run(self.argv(*words), check=True, stdout=subprocess.PIPE, text=True).stdout

    def run(self, stream: Sequence[dict[str, Any]]) -> None:
        source = self._folder / "outcomes.jsonl"
        source.write_text("".join(json.dumps(record) + "\n" for record in stream))
        self.call("run", str(source))

    def export(self, what: str) -> list[Any]:
        return [
            json.loads(line) for line in self.call("export", what, "--format", "jsonl").split("\n") if line
        ]

    def confirmed(self) -> list[Gap]:
        return [gap for gap in self.export("gaps") if gap["confirmed_at"]]

    def advice(self, texts: Sequence[str]) -> list[Any]:
        with self.served() as url:
            bodies = (json.dumps({"text": text}).encode() for text in texts)
            return [json.load(urllib.request.urlopen(f"{url}/api/advice", body)) for body in bodies]

    @contextmanager
    def served(self) -> Iterator[str]:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        with subprocess.Popen(
            self.argv("serve", "--no-job", "--port", str(port)), stdout=subprocess.DEVNULL
        ) as server:
            try:
                while server.poll() is None and not _listens(port):
                    time.sleep(0.2)
                yield f"http://127.0.0.1:{port}"
            finally:
                server.terminate()


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def score_weak(gaps: Sequence[Gap], unseen: Sequence[Row], placed: Sequence[str | None]) -> dict[str, float]:
    """Score confirmed gaps by the unseen requests that fall in them."""
    failed = [row["failed"] == "1" for row in unseen]
    base, inside = sum(failed) / len(failed), defaultdict(list)
    for gap_id, fails in zip(placed, failed, strict=True):
        inside[gap_id].append(fails)
    stated = {gap["id"]: gap.get("expected_rate", gap["failure_rate"]) for gap in gaps}
    worst_first = sorted(gaps, key=lambda gap: (-stated[gap["id"]], gap["id"]))
    flagged = [fails for gap in worst_first for fails in inside[gap["id"]]]
    judged = [(gap, inside[gap["id"]]) for gap in gaps if len(inside[gap["id"]]) >= FEWEST_PROBES]

    def worst(share: float) -> float:
        """The rate in the worst gaps up to this share. A gap counts pro rata, and the rest fills up."""
        room, failures = share * len(unseen), 0.0
        rest = (sum(failed) - sum(flagged)) / max(1, len(failed) - len(flagged))
        for group in (inside[gap["id"]] for gap in worst_first):
            taken = min(room, len(group))
            failures, room = failures + taken * sum(group) / max(1, len(group)), room - taken
        return (failures + room * rest) / (share * len(unseen))

    return {
        "gaps": len(gaps),
        "base": base,
        "worst_10": worst(0.1),
        "worst_20": worst(0.2),
        "cover": len(flagged) / len(unseen),
        "separation": sum(flagged) / sum(failed) - flagged.count(False) / failed.count(False),
        "held": sum(sum(group) / len(group) > base for _, group in judged) / max(1, len(judged)),
        "overstated": sum(rate * len(inside[id_]) - sum(inside[id_]) for id_, rate in stated.items())
        / max(1, len(flagged)),
        "regressions": sum(gap["category"] == "regression" for gap in gaps),
    }


def purity(gaps: Sequence[Gap], streamed: Sequence[Row], outcomes: Sequence[Any]) -> float:
    """The share of the gaps' failures that carry their gap's commonest label."""
    labels = {gap["id"]: Counter[str]() for gap in gaps}
    for outcome in outcomes:
        if outcome["failed"] and outcome["gap_id"] in labels:
            labels[outcome["gap_id"]][streamed[int(outcome["id"][1:])]["label"]] += 1
    return sum(max(c.values(), default=0) for c in labels.values()) / max(
        1, sum(c.total() for c in labels.values())
    )


def score_risk(risks: Sequence[float], unseen: Sequence[Row]) -> dict[str, float]:
    """AUROC, and the mean distance between stated risk and real rate over five equal bands of risk."""
    pairs = sorted(
        zip(risks, (row["failed"] == "1" for row in unseen), strict=True), key=lambda pair: pair[0]
    )
    passed = [risk for risk, failed in pairs if not failed]
    wins = sum(bisect_left(passed, risk) + bisect_right(passed, risk) for risk, failed in pairs if failed) / 2
    bands = [pairs[len(pairs) * n // 5 : len(pairs) * (n + 1) // 5] for n in range(5)]
    return {
        "risk_auroc": wins / (len(passed) * (len(pairs) - len(passed))),
        "risk_error": sum(abs(sum(risk - failed for risk, failed in band)) for band in bands) / len(pairs),
    }


def weak(command: str, rows: Sequence[Row], seed: int) -> dict[str, float]:
    streamed, unseen = split(rows, seed)
    with tempfile.TemporaryDirectory() as folder:
        product = Product(command, folder)
        product.run(records(streamed))
        gaps, outcomes = product.confirmed(), product.export("outcomes")
        advice = product.advice([row["text"] for row in unseen])
    scores = score_weak(gaps, unseen, [(answer["gap"] or {}).get("id") for answer in advice])
    scores["purity"] = purity(gaps, streamed, outcomes)
    return scores | score_risk([answer.get("risk") or 0.0 for answer in advice], unseen)


def shuffled(command: str, rows: Sequence[Row], seed: int) -> dict[str, float]:
    """Deal the same verdicts out at random, so that no kind of request is worse than another."""
    streamed = split(rows, seed)[0][:4000]
    verdicts = random.Random(-seed - 1).sample([row["failed"] for row in streamed], len(streamed))
    with tempfile.TemporaryDirectory() as folder:
        product = Product(command, folder)
        product.run(
            records([row | {"failed": failed} for row, failed in zip(streamed, verdicts, strict=True)])
        )
        return {"false_alarms": len(product.confirmed())}


def refusals(command: str, rows: Sequence[Row], seed: int) -> dict[str, float]:
    """Send transcripts with no verdict, and compare what is called failed with people's labels."""
    turns = [
        [{"role": "user", "content": r["text"]}, {"role": "assistant", "content": r["response"]}]
        for r in rows
    ]
    with tempfile.TemporaryDirectory() as folder:
        product = Product(command, folder)
        product.run(
            random.Random(seed).sample(
                [{"id": str(n), "messages": m} for n, m in enumerate(turns)], len(rows)
            )
        )
        called = [
            rows[int(outcome["id"])]["failed"] == "1"
            for outcome in product.export("outcomes")
            if outcome["failed"]
        ]
    refused = sum(row["failed"] == "1" for row in rows)
    return {
        "f1": 2 * sum(called) / (len(called) + refused),
        "precision": sum(called) / max(1, len(called)),
        "recall": sum(called) / refused,
    }


def main() -> None:
    tests = {test.__name__: test for test in (weak, shuffled, refusals)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("test", choices=tests)
    parser.add_argument("results", type=Path, help="CSV with the columns text, failed and label")
    parser.add_argument("--verdict", default="failed", help="the column that says which requests failed")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    parser.add_argument("--command", default="openworld")
    args = parser.parse_args()
    rows = read_rows(args.results, args.verdict)
    print(json.dumps(average(tests[args.test](args.command, rows, seed) for seed in args.seeds)))


if __name__ == "__main__":
    main()
