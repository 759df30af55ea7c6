"""A batch reference for `runs.py`: greedy rules of up to three facts about a run. It needs NumPy.

It reads no request, knows no time and treats repeated trials as independent.
It prints its rules and its scores.
"""

import argparse
import json
import random
import re
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from benchmarks.referee.planted import average, read_corpus
from benchmarks.referee.real import score_weak
from benchmarks.referee.runs import Run, behaviour_stream, read_runs, score_behaviours

PROOF = 3.0  # nats beyond the log of how many facts there are, for each fact in a rule
BEAM = 40
FEWEST = 10


def steps_of(run: Run) -> list[dict]:
    if "steps" in run:
        return run["steps"]
    results = {m.get("tool_call_id"): m.get("content") or "" for m in run["messages"] if m["role"] == "tool"}
    calls = [call for m in run["messages"] for call in m.get("tool_calls") or []]
    return [
        {
            "tool": c["function"]["name"],
            "arguments": json.loads(c["function"]["arguments"]),
            "result": results.get(c["id"], ""),
        }
        for c in calls
    ]


def facts_of(run: Run) -> tuple[set[str], dict[str, float]]:
    steps = steps_of(run)
    tools = [step["tool"] for step in steps]
    facts = {
        f"calls {tool}" + (f" {n}+ times" if n > 1 else "")
        for tool, count in Counter(tools).items()
        for n in (1, 2, 3, 5)
        if count >= n
    }
    facts |= {f"{a} before {b}" for n, a in enumerate(tools) for b in tools[n + 1 :] if a != b} | {
        f"ends with {tool}" for tool in tools[-1:]
    }
    facts |= {f"{key}={value}" for key, value in run.get("attributes", {"model": run.get("model")}).items()}
    numbers = {"steps": float(len(steps))}
    for step in steps:
        facts |= {f"{step['tool']} returns nothing"} if step["result"].strip() in ("", "[]", "{}") else set()
        facts |= {f"{step['tool']} errs", "a step errs"} if step["result"].startswith("Error") else set()
        for key, value in step["arguments"].items():
            if isinstance(value, str | bool) and len(str(value)) < 24:
                facts.add(f"{step['tool']}.{key}={value}")
            elif isinstance(value, int | float):
                numbers[f"{step['tool']}.{key}"] = value
    answer = run.get("response") or next(
        (m["content"] for m in run["messages"][::-1] if m["role"] == "assistant" and m["content"]), ""
    )
    words = re.findall(r"[a-z']+", answer.lower())
    return facts | {
        f'says "{" ".join(three)}"' for three in zip(words, words[1:], words[2:], strict=False)
    }, numbers


def matrix(runs: list[Run], known: int) -> tuple[list[str], np.ndarray]:
    """One row per fact that enough of the first `known` runs show."""
    rows, values = defaultdict(list), defaultdict(dict)
    for n, run in enumerate(runs):
        facts, numbers = facts_of(run)
        for fact in sorted(facts):
            rows[fact].append(n)
        for name, value in numbers.items():
            values[name][n] = value
    for name, seen in values.items():
        for cut in np.unique(
            np.quantile(
                [v for n, v in seen.items() if n < known] or [0], np.arange(0.1, 1, 0.05), method="lower"
            )
        ):
            rows[f"{name} > {cut:g}"] = [n for n, value in seen.items() if value > cut]
    names = [name for name, where in rows.items() if sum(n < known for n in where) >= FEWEST]
    shown = np.zeros((len(names), len(runs)), bool)
    for row, name in zip(shown, names, strict=True):
        row[rows[name]] = True
    absent = [n for n, name in enumerate(names) if name.startswith(("calls", "steps"))]
    return names + [f"not {names[n]}" for n in absent], np.vstack([shown, ~shown[absent]])


def gain(failures: np.ndarray, size: np.ndarray, all_failures: float, all_runs: float) -> np.ndarray:
    def likelihood(k, n):
        return k * np.log(np.maximum(k, 1) / np.maximum(n, 1)) + (n - k) * np.log(
            np.maximum(n - k, 1) / np.maximum(n, 1)
        )

    nats = (
        likelihood(failures, size)
        + likelihood(all_failures - failures, all_runs - size)
        - likelihood(all_failures, all_runs)
    )
    return np.where((failures >= FEWEST) & (failures * all_runs > all_failures * size), nats, 0)


def find(shown: np.ndarray, failed: np.ndarray) -> list[tuple[int, ...]]:
    """Take the best rule, set its runs aside, and go on."""
    price, left, found = np.log(len(shown)), np.ones(len(failed), bool), []
    while True:
        facts, fails, beam, tried = shown[:, left].astype(np.float32), failed[left], [()], []
        for length in (1, 2, 3):
            inside = np.array([facts[list(rule)].prod(axis=0) for rule in beam])
            scores = (
                gain((inside * fails) @ facts.T, inside @ facts.T, fails.sum(), len(fails))
                - length * price
                - PROOF
            )
            best = np.unravel_index(np.argsort(-scores, axis=None, kind="stable")[:BEAM], scores.shape)
            beam = [(*beam[rule], int(fact)) for rule, fact in zip(*best, strict=True)]
            tried.append((scores.max(), beam[0]))
        score, rule = max(tried)
        if score <= 0:
            return found
        found.append(rule)
        left &= ~shown[list(rule)].all(axis=0)


def place(runs: list[Run], known: int) -> tuple[list[dict], list[str | None]]:
    names, shown = matrix(runs, known)
    failed, placed, gaps = (
        np.array([not run["success"] for run in runs[:known]]),
        np.full(len(runs), None),
        [],
    )
    for rule in find(shown[:, :known], failed):
        inside, title = shown[list(rule)].all(axis=0) & (placed == None), " and ".join(names[n] for n in rule)  # noqa: E711
        placed[inside] = title
        gaps.append({"id": title, "failure_rate": failed[inside[:known]].mean(), "category": ""})
        print(f"  {failed[inside[:known]].sum():>4} of {inside[:known].sum():<4} {title}")
    return gaps, list(placed)


def score(test: str, data: Path, seed: int) -> dict[str, float]:
    print(f"seed {seed}")
    if test == "unseen":
        runs = read_runs(data)
        runs, half = random.Random(seed).sample(runs, len(runs)), len(runs) // 2
        gaps, placed = place(runs, half)
        scores = score_weak(
            gaps, [{"failed": str(int(not run["success"]))} for run in runs[half:]], placed[half:]
        )
        return {key: scores[key] for key in ("gaps", "base", "cover", "separation", "overstated")}
    records, planted = behaviour_stream(read_corpus(data), seed, control=test == "control")
    gaps, placed = place(records, len(records))
    found = [
        {each["id"] for each, at in zip(records, placed, strict=True) if at == gap["id"]} for gap in gaps
    ]
    return score_behaviours(found, planted) if planted else {"false_alarms": len(gaps)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("test", choices=("unseen", "behaviours", "control"))
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    args = parser.parse_args()
    print(json.dumps(average(score(args.test, args.data, seed) for seed in args.seeds)))
