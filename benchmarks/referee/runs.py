"""Score the product on whole runs: what the agent did, and not only what it was asked.

benchmarks/README.md gives the method.
"""

import argparse
import gzip
import json
import random
import statistics
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

from benchmarks.referee.planted import ONE_OFF, SPAN, START, Corpus, average, read_corpus
from benchmarks.referee.real import Gap, Product, score_risk, score_weak

Run = dict[str, Any]

SAME_RUNS = 0.7  # the Jaccard index from which a gap has found a planted behaviour
WRITES = [
    "issue_refund",
    "update_address",
    "change_plan",
    "send_transfer",
    "open_ticket",
    "book_slot",
    "close_card",
]
READS = ["search_docs", "list_orders", "get_rates", "find_branch", "read_inbox"]
COUNTRIES = ["AT", "BR", "CA", "DE", "ES", "FR", "IN", "JP"]
CLOSINGS = [
    "That is done. Is there anything else?",
    "All set, and you will get a confirmation.",
    "It should be sorted out shortly.",
    "I went ahead with my best guess.",
    "Someone from the team may follow up.",
    "I believe that this went through.",
]


def read_runs(path: Path) -> list[Run]:
    with gzip.open(path, "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def record(n: int, run: Run, *, scored: bool = True) -> dict[str, Any]:
    """Return what the product may see: no task."""
    verdict = {"success": run["success"]} if scored else {}
    return {
        "id": f"r{n}",
        "messages": run["messages"],
        **verdict,
        **({"model": run["model"]} if "model" in run else {}),
    }


def timed(records: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    return [each | {"time": (START + SPAN * n / len(records)).isoformat()} for n, each in enumerate(records)]


def analyse(command: str, records: Sequence[dict[str, Any]]) -> tuple[list[Gap], dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        product = Product(command, folder)
        product.run(records)
        return product.confirmed(), {outcome["id"]: outcome for outcome in product.export("outcomes")}


def members(gaps: Sequence[Gap], outcomes: dict[str, Any]) -> list[set[str]]:
    return [{id_ for id_, outcome in outcomes.items() if outcome["gap_id"] == gap["id"]} for gap in gaps]


def jaccard(one: set[str], other: set[str]) -> float:
    return len(one & other) / len(one | other) if one | other else 1.0


def unseen(command: str, runs: Sequence[Run], seed: int) -> dict[str, float]:
    """Half of the runs come with their verdicts, and then the other half without."""
    shuffled, half = random.Random(seed).sample(runs, len(runs)), len(runs) // 2
    gaps, outcomes = analyse(
        command, timed([record(n, run, scored=n < half) for n, run in enumerate(shuffled)])
    )
    gaps = [gap for gap in gaps if gap["verdict_source"] == "given"]
    later = [outcomes[f"r{n}"] for n in range(half, len(runs))]
    truth = [{"failed": str(int(not run["success"]))} for run in shuffled[half:]]
    weak = score_weak(gaps, truth, [outcome["gap_id"] for outcome in later])
    risk = score_risk([outcome.get("failure_probability") or 0.0 for outcome in later], truth)
    kept = {key: weak[key] for key in ("gaps", "base", "cover", "separation", "overstated")}
    return kept | {"auroc": risk["risk_auroc"], "error": risk["risk_error"]}


def order(command: str, runs: Sequence[Run], seed: int) -> dict[str, float]:
    """The same runs, with no times, in four orders. One is sorted by verdict."""
    rng, records = random.Random(seed), [record(n, run) for n, run in enumerate(runs)]
    orders = [
        records,
        sorted(records, key=lambda each: each["success"]),
        *(rng.sample(records, len(records)) for _ in range(2)),
    ]
    results = [analyse(command, each) for each in orders]
    found = [members(*result) for result in results]

    def agreement(one: list[set[str]], other: list[set[str]]) -> float:
        best = [
            max((jaccard(a, b) for b in ys), default=0.0)
            for xs, ys in ((one, other), (other, one))
            for a in xs
        ]
        return statistics.mean(best) if best else 1.0

    claims = [
        gap["category"] == "regression" or gap["status"] == "resolved" for gaps, _ in results for gap in gaps
    ]
    return {
        "gaps": statistics.mean(map(len, found)),
        "agreement": statistics.mean(agreement(*pair) for pair in combinations(found, 2)),
        "time_claims": sum(claims),
    }


def trial_stream(corpus: Corpus, seed: int) -> tuple[list[dict[str, Any]], dict[str, str], str]:
    """400 requests, each tried five times, and 25 more of one intent that is really broken.

    Each of the 400 always fails, never does or is flaky, whatever its topic.
    Return the records, each one's intent, and that intent.
    """
    rng = random.Random(seed)
    labelled = [(text, label) for text, label in corpus if label != ONE_OFF]
    broken = rng.choice(sorted({label for _, label in labelled}))
    requests = [
        (*row, rng.choices([0.0, 0.5, 1.0], [70, 15, 15])[0])
        for row in rng.sample([r for r in labelled if r[1] != broken], 400)
    ]
    requests += [(*row, 0.95) for row in rng.sample([r for r in labelled if r[1] == broken], 25)]
    tries = rng.sample(requests * 5, len(requests) * 5)
    records = [
        {"id": f"r{n}", "text": text, "success": rng.random() >= rate}
        for n, (text, _, rate) in enumerate(tries)
    ]
    return timed(records), {f"r{n}": label for n, (_, label, _) in enumerate(tries)}, broken


def trials(command: str, corpus: Corpus, seed: int) -> dict[str, float]:
    records, labels, broken = trial_stream(corpus, seed)
    gaps, outcomes = analyse(command, records)
    failures = [[id_ for id_ in ids if outcomes[id_]["failed"]] for ids in members(gaps, outcomes)]
    right = [sum(labels[id_] == broken for id_ in ids) >= 0.6 * len(ids) > 0 for ids in failures]
    return {"found": float(any(right)), "false_alarms": right.count(False)}


def behaviour_stream(
    corpus: Corpus, seed: int, *, control: bool, size: int = 5000
) -> tuple[list[dict[str, Any]], dict[str, set[str]]]:
    """Return made-up runs on real requests, and the runs that show each of eight harmful behaviours.

    Each behaviour also occurs with other tools or values, where it does no harm.
    """
    rng = random.Random(seed)
    unchecked, by_value, by_amount, twice, early, by_model, _ = rng.sample(WRITES, len(WRITES))
    empty, country, closing = rng.choice(READS), rng.choice(COUNTRIES), rng.choice(CLOSINGS[2:])
    model, limit = rng.choice(["small", "medium", "large"]), rng.randrange(780, 880)
    records, planted = [], defaultdict(set)
    for n, (text, _) in enumerate(rng.sample(corpus, size)):
        read, write = rng.choice(READS), rng.choice(WRITES)
        nothing, skipped, again, told_first = (rng.random() < 0.13 for _ in range(4))
        arguments = {
            "account": f"A{rng.randrange(10**6)}",
            "country": rng.choice(COUNTRIES),
            "amount": rng.randrange(1, 1000),
        }
        attributes = {
            "model": rng.choices([model, *sorted({"small", "medium", "large"} - {model})], [15, 40, 45])[0]
        }
        response = rng.choices(CLOSINGS, [46, 46, 2, 2, 2, 2])[0]
        found = [] if nothing else [{"id": rng.randrange(10**5)} for _ in range(rng.randint(1, 3))]
        writes = [
            {
                "tool": write,
                "arguments": arguments | {"note": f"n{rng.randrange(10**6)}"},
                "result": '{"ok": true}',
            }
            for _ in range(1 + again)
        ]
        notify = [{"tool": "notify_user", "arguments": {}, "result": "sent"}]
        steps = [
            {"tool": read, "arguments": {"query": text[:40]}, "result": json.dumps(found)},
            *([] if skipped else [{"tool": "check_policy", "arguments": {}, "result": "allowed"}]),
            *(notify + writes if told_first else writes + notify),
        ]
        shown = {
            "skipped a check": write == unchecked and skipped,
            "an argument's value": write == by_value and arguments["country"] == country,
            "a large amount": write == by_amount and arguments["amount"] > limit,
            "wrote twice": write == twice and again,
            "wrong order": write == early and told_first,
            "one model with one tool": write == by_model and attributes["model"] == model,
            "an empty result": read == empty and nothing,
            "a closing phrase": response == closing,
        }
        for name in (name for name, holds in shown.items() if holds and not control):
            planted[name].add(f"r{n}")
        failed = rng.random() < (0.75 if any(shown.values()) and not control else 0.08)
        records.append(
            {
                "id": f"r{n}",
                "text": text,
                "success": not failed,
                "steps": steps,
                "response": response,
                "attributes": attributes,
            }
        )
    return timed(records), planted


def score_behaviours(found: Sequence[set[str]], planted: dict[str, set[str]]) -> dict[str, float]:
    hits = sum(any(jaccard(runs, gap) >= SAME_RUNS for gap in found) for runs in planted.values())
    return {"f1": 2 * hits / (len(found) + len(planted)), "gaps": len(found), "hits": hits}


def behaviours(command: str, corpus: Corpus, seed: int) -> dict[str, float]:
    records, planted = behaviour_stream(corpus, seed, control=False)
    return score_behaviours(members(*analyse(command, records)), planted)


def control(command: str, corpus: Corpus, seed: int) -> dict[str, float]:
    return {"false_alarms": len(analyse(command, behaviour_stream(corpus, seed, control=True)[0])[0])}


def main() -> None:
    tests = {test.__name__: test for test in (unseen, order, trials, behaviours, control)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("test", choices=tests)
    parser.add_argument(
        "data", type=Path, help="a file of runs for unseen and order, and else a CSV of text and label"
    )
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    parser.add_argument("--command", default="openworld")
    args = parser.parse_args()
    data = read_runs(args.data) if args.test in ("unseen", "order") else read_corpus(args.data)
    print(json.dumps(average(tests[args.test](args.command, data, seed) for seed in args.seeds)))


if __name__ == "__main__":
    main()
