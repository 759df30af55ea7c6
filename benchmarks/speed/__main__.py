"""Print the tables of docs/internals/performance.md. It needs Linux, two idle cores and 2 GB of disk."""

import argparse
import platform
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.speed import cluster, commands, growth, precision, quiet, rates
from benchmarks.speed.release import RELEASE
from benchmarks.speed.runs import Row, Runs
from benchmarks.speed.without_vnni import has_vnni, without_vnni
from openworld.flows.system.tuning import tuned_process

Groups = dict[str, Callable[[Runs], Iterator[Row]]]

USUAL: Groups = {
    "start": commands.start,
    "advice": commands.advice,
    "compare": commands.compare,
    "traces": rates.traces,
    "ready": rates.ready,
    "quiet": quiet.quiet,
    "tenfold": growth.tenfold,
    "text": rates.text,
    "without_vnni": without_vnni,
    "multilingual": rates.multilingual,
    "behaviors": rates.behaviors,
    "outcomes": commands.outcomes,
    "processes": cluster.processes,
}
ON_REQUEST: Groups = {
    "spread": cluster.spread,
    "gaps": growth.gaps,
    "contexts": growth.contexts,
    "latency": rates.latency,
    "million": growth.million,
    "released_gaps": lambda runs: growth.gaps(runs, runs.release),
    "released_million": lambda runs: growth.million(runs, runs.release),
    "released_processes": lambda runs: cluster.processes(runs, runs.release),
    "embedding": rates.embedding,
    "peers": rates.peers,
    "precision": precision.precision,
}
GROUPS = USUAL | ON_REQUEST


@tuned_process()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder with the two corpora")
    parser.add_argument("--only", choices=GROUPS, nargs="+", default=USUAL)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies every size")
    parser.add_argument("--release", type=Path, help=f"a checkout of the other version. Default: {RELEASE}")
    args = parser.parse_args()

    print(f"{_processor()}. The other version is {args.release or RELEASE}.\n")
    with TemporaryDirectory(prefix="openworld-bench-") as folder:
        runs = Runs(args.data, Path(folder), args.scale, args.release)
        _print("measure", "openworld", "against", "ratio", head=True)
        for group in args.only:
            started = time.monotonic()
            for row in GROUPS[group](runs):
                _print(*row)
            print(f"{group} took {time.monotonic() - started:.0f} s", file=sys.stderr)

    if profiles := runs.profiles:
        print()
        _print("µs of CPU per outcome", *profiles, head=True)
        stages = {stage: cost for profile in reversed(profiles.values()) for stage, cost in profile.items()}
        for stage in sorted(stages, key=lambda stage: -stages[stage]):
            _print(stage, *(f"{profile.get(stage, 0):,.0f}" for profile in profiles.values()))


def _processor() -> str:
    facts = Path("/proc/cpuinfo").read_text()
    name = facts.partition("model name")[2].partition("\n")[0].strip("\t: ") or platform.machine()
    return f"{name}, {'with' if has_vnni() else 'without'} VNNI"


def _print(*cells: str, head: bool = False) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)
    if head:
        _print(*["---"] * len(cells))


if __name__ == "__main__":
    main()
