"""Print the tables of docs/internals/performance.md. It needs Linux, two idle cores and 2 GB of disk."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.speed.measures import Measures
from openworld.flows.common.tuning import tuned_process

GROUPS = ("text", "quality", "ready", "processes", "spread", "growth", "capped", "latency")


@tuned_process()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--referee", type=Path, required=True, help="the folder that holds referee.py")
    parser.add_argument("--data", type=Path, required=True, help="the folder with the two corpora")
    parser.add_argument("--only", choices=GROUPS, nargs="+", default=GROUPS)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies every size")
    args = parser.parse_args()

    with TemporaryDirectory(prefix="openworld-bench-") as folder:
        measures = Measures(args.data, args.referee, Path(folder), args.scale)
        _print("measure", "openworld", "against", "ratio", head=True)
        for group in args.only:
            for row in getattr(measures, group)():
                _print(*row)

    if profiles := measures.profiles:
        print()
        _print("µs of CPU per outcome", *profiles, head=True)
        stages = {stage: cost for profile in reversed(profiles.values()) for stage, cost in profile.items()}
        for stage in sorted(stages, key=lambda stage: -stages[stage]):
            _print(stage, *(f"{profile.get(stage, 0):,.0f}" for profile in profiles.values()))


def _print(*cells: str, head: bool = False) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)
    if head:
        _print(*["---"] * len(cells))


if __name__ == "__main__":
    main()
