"""Print the tables of docs/internals/quality.md."""

import argparse
from pathlib import Path

from benchmarks.quality import tables
from benchmarks.quality.measures import Measures
from openworld.flows.system.tuning import tuned_process

FIRST_SEED = 321  # nothing was tuned on these
# Each table, and how many seeds it takes.
TABLES = {
    "real": (tables.real, 5),
    "shuffled": (tables.shuffled, 10),
    "planted": (tables.planted, 15),
    "controls": (tables.controls, 5),
    "busy": (tables.busy, 15),
    "harder": (tables.harder, 10),
    "novelty": (tables.novelty, 3),
    "peers": (tables.peers, 5),
    "model": (tables.model, 3),
}


@tuned_process()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder with banking77.csv")
    parser.add_argument("--results", type=Path, required=True, help="the folder with mmlu.csv")
    parser.add_argument("--seeds", type=int, nargs="+")
    parser.add_argument("--only", choices=TABLES, nargs="+", default=TABLES)
    args = parser.parse_args()

    measures = Measures(args.data, args.results)
    for name in args.only:
        table, count = TABLES[name]
        print(f"\n## {name}\n")
        for line in table(measures, args.seeds or range(FIRST_SEED, FIRST_SEED + count)):
            print(line, flush=True)


if __name__ == "__main__":
    main()
