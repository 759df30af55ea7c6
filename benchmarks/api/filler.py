"""Grow a store by copying the rows that a real run wrote, under new ids."""

import json
import random
import sqlite3
from collections.abc import Iterable
from itertools import accumulate, cycle
from typing import Any

CLUSTERS, FINGERPRINTS = 100, 5_000  # per context
HOURS = 168  # every outcome is inside the window, which is the most work for the charts
FAILING, NOVEL = 0.2, 0.3  # shares of the outcomes
EVENTS_PER_GAP = 10

Row = dict[str, Any]


class Filler:
    """Writes with SQLite's own driver, which is many times as fast as the job."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._chance = random.Random(1)
        database.row_factory = lambda cursor, row: {
            c[0]: v for c, v in zip(cursor.description, row, strict=True)
        }
        database.execute("PRAGMA synchronous = OFF")
        database.execute("PRAGMA cache_size = -200000")
        tables = ("contexts", "gaps", "clusters", "fingerprints", "outcomes", "events")
        self._real = {table: database.execute(f"SELECT * FROM {table}").fetchall() for table in tables}
        self._clock = max(row["time"] for row in self._real["outcomes"])

    def add_context(self, outcomes: int, gaps: int) -> None:
        [context] = self._ids(1)
        gap_ids, cluster_ids = self._ids(gaps), self._ids(CLUSTERS)
        self._insert("contexts", [self._copy("contexts", 0, context_hash=context, outcome_count=outcomes)])
        for table, ids in (("clusters", cluster_ids), ("fingerprints", self._ids(FINGERPRINTS))):
            self._insert(table, (self._copy(table, n, context_hash=context, id=i) for n, i in enumerate(ids)))
        self._add_gaps(context, gap_ids)

        times = [self._clock - HOURS * 3600 * (1 - number / outcomes) for number in range(outcomes)]
        real = self._real["outcomes"]
        self._insert(
            "outcomes",
            (
                row | {"context_hash": context, "number": n, "time": t, "text": f"{row['text']} {word}"}
                # A word of its own in each request, as an order number would be, makes the index large.
                for n, (row, t, word) in enumerate(zip(cycle(real), times, self._ids(outcomes)), 1)
            ),
        )
        self._add_memberships("failures", context, gap_ids, times, FAILING)
        self._add_memberships("members", context, cluster_ids, times, NOVEL)
        self._add_events(context, gap_ids, times[:: round(1 / NOVEL)])

    def _add_gaps(self, context: str, ids: list[str]) -> None:
        self._insert(
            "gaps",
            (
                self._copy(
                    "gaps",
                    n,
                    context_hash=context,
                    id=id_,
                    status="confirmed",
                    failure_count=10**6 // (n + 1),
                )
                for n, id_ in enumerate(ids)
            ),
        )
        starts = [(self._clock // 3600 - hour) * 3600 for hour in reversed(range(HOURS))]
        self._insert(
            "buckets",
            (
                {"context_hash": context, "gap_id": id_, "start": start, "failures": 1, "outcomes": 5}
                for id_ in ["", *ids]
                for start in starts
            ),
        )

    def _add_memberships(
        self, table: str, context: str, ids: list[str], times: list[float], share: float
    ) -> None:
        """The first group is the largest, and the nth has 1/n of its members."""
        numbers = sorted(self._chance.sample(range(1, len(times) + 1), int(len(times) * share)))
        weights = list(accumulate(1 / place for place in range(1, len(ids) + 1)))
        groups = self._chance.choices(ids, cum_weights=weights, k=len(numbers))
        self._insert(
            table,
            (
                {
                    "context_hash": context,
                    "outcome_number": number,
                    "revision": 1,
                    "group_id": group,
                    "time": times[number - 1],
                }
                for number, group in zip(numbers, groups, strict=True)
            ),
        )

    def _add_events(self, context: str, gap_ids: list[str], times: list[float]) -> None:
        novelty, gaps = (
            next(e for e in self._real["events"] if e["stream"] == s) for s in ("novelty", "gaps")
        )
        rows = [novelty | {"time": time} for time in times]
        rows += [
            gaps | {"gap_id": id_, "time": self._chance.choice(times)} for id_ in gap_ids * EVENTS_PER_GAP
        ]
        self._insert(
            "events", (row | {"context_hash": context, "sequence": n} for n, row in enumerate(rows, 1))
        )

    def _copy(self, table: str, place: int, **changes: object) -> Row:
        row = self._real[table][place % len(self._real[table])]
        columns = {name: value for name, value in changes.items() if name in row}
        return row | columns | {"body": json.dumps(json.loads(row["body"]) | changes)}

    def _ids(self, number: int) -> list[str]:
        return [self._chance.randbytes(8).hex() for _ in range(number)]

    def _insert(self, table: str, rows: Iterable[Row]) -> None:
        rows = iter(rows)
        first = next(rows)
        statement = f"INSERT INTO {table} ({', '.join(first)}) VALUES ({', '.join('?' * len(first))})"
        self._database.execute(statement, tuple(first.values()))
        self._database.executemany(statement, (tuple(row.values()) for row in rows))
