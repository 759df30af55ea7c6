"""The inputs and runs that the rows of the table share."""

import json
from collections.abc import Iterable
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.speed.processes import Process, Usage, run_arguments
from benchmarks.speed.release import check_out, compiled
from benchmarks.speed.traffic import Line, Traffic, write

TEXTS, READY = 16_000, 20_000

Row = tuple[str, str, str, str]  # a measure, our figure, the one beside it, and their ratio


class Input(NamedTuple):
    source: object  # a file or a topic
    size: int


class Runs:
    def __init__(self, data: Path, folder: Path, scale: float, release: Path | None) -> None:
        self.data, self.traffic = data, Traffic(data)
        self.profiles: dict[str, dict[str, float]] = {}  # microseconds per outcome, by input and stage
        self._folder, self._scale, self._checkout = folder, scale, release
        self._names = count()
        self._texts: dict[int, Input] = {}
        self._states: dict[tuple[Input, Path | None], Path] = {}
        compiled(Path.cwd())

    @cached_property
    def release(self) -> Path:
        return compiled(self._checkout or check_out(self.new_name())).resolve()

    @property
    def both(self) -> tuple[None, Path]:
        """The `code` of today's version, then that of the other."""
        return None, self.release

    @property
    def texts(self) -> Input:
        return self.first_texts(self.scaled(TEXTS))

    def first_texts(self, size: int) -> Input:
        if size not in self._texts:
            self._texts[size] = self.write(self.traffic.lines(size))
        return self._texts[size]

    def state(self, given: Input, code: Path | None = None) -> Path:
        """Return a state folder into which this version has read the input."""
        if (given, code) not in self._states:
            state = self._states[given, code] = self.new_name()
            Process("openworld", *run_arguments(given.source, state), code=code).finish(given.size)
        return self._states[given, code]

    @cached_property
    def text_rate(self) -> float:
        return self.rate(self.texts, profile="texts")

    @cached_property
    def ready(self) -> Input:
        return self.write(self.traffic.lines(self.scaled(READY), ready=True))

    @cached_property
    def ready_rate(self) -> float:
        return self.rate(self.ready, profile="ready vectors")

    def rate(self, given: Input, **how: Any) -> float:
        """Return outcomes per CPU-second."""
        return given.size / self.run(given, **how).cpu_seconds

    def run(
        self,
        given: Input,
        *,
        profile: str = "",
        processes: int = 1,
        **how: Any,
    ) -> Usage:
        report = self.new_name()
        module = ["benchmarks.speed.profiler", report] if profile else ["openworld"]
        arguments = run_arguments(given.source, self.new_name(), ["--processes", processes])
        usage = Process(*module, *arguments, **{"cores": processes} | how).finish(given.size)
        if profile:
            stages = json.loads(report.read_text())
            self.profiles[profile] = {stage: seconds / given.size * 1e6 for stage, seconds in stages.items()}
        return usage

    def peer(self, name: str, given: Input, **how: Any) -> tuple[float, int]:
        """Return its records per CPU-second, and how many it took."""
        peer = Process("benchmarks.speed.peers", name, given.source, **how)
        records, seconds = json.loads(peer.wait().output)
        return records / seconds, records

    def write(self, lines: Iterable[Line]) -> Input:
        path = write(self.new_name().with_suffix(".jsonl"), lines)
        with path.open("rb") as file:
            return Input(path, sum(1 for _ in file))

    def new_name(self) -> Path:
        return self._folder / str(next(self._names))

    def new_folder(self) -> Path:
        (folder := self.new_name()).mkdir()
        return folder

    def scaled(self, size: int) -> int:
        return max(1, round(size * self._scale))


def beside(measure: str, form: str, ours: float, other: float) -> Row:
    """Compare a cost with the other version's. A ratio above 1 is in today's favour."""
    return measure, form.format(ours), f"other version: {form.format(other)}", ratio(other, ours)


def ratio(ours: float, theirs: float) -> str:
    return f"{ours / theirs:,.{2 if ours < 10 * theirs else 0}f}"
