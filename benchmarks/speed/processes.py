"""Run a whole process on chosen cores, and tell what it used."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from select import select
from tempfile import TemporaryFile
from typing import NamedTuple

_TICKS = os.sysconf("SC_CLK_TCK")
_POLL = 0.05  # seconds
_QUIET, _IDLE = 1.0, 0.05  # a job is idle after this many seconds with less than this share of a core


class Usage(NamedTuple):
    cpu_seconds: float
    seconds: float
    megabytes: float  # the most that was resident
    output: str = ""
    by_process: tuple[float, ...] = ()  # CPU seconds: its own, then each child's


class Process:
    """`python -m` of a module, or `python` of a path, with none of the caller's own settings.

    It gets `cores` of ours. `code` is another checkout to import from, and `preload` a shared library.
    """

    def __init__(
        self,
        *arguments: object,
        cores: int = 1,
        first_core: int = 0,
        code: Path | None = None,
        preload: Path | None = None,
        **settings: object,
    ) -> None:
        settings = {"embedding_threads": 1} | settings
        self._arguments = [str(argument) for argument in arguments]
        environment = {name: value for name, value in os.environ.items() if not name.startswith("OPENWORLD_")}
        environment |= {f"OPENWORLD_{name.upper()}": str(value) for name, value in settings.items()}
        environment |= {"LD_PRELOAD": str(preload)} if preload else {}
        allowed = sorted(os.sched_getaffinity(0))[first_core:][:cores]
        self._log = TemporaryFile()  # noqa: SIM115 - `wait` closes it
        self._started = time.monotonic()
        self._child = subprocess.Popen(
            [sys.executable, "-P", *([] if isinstance(arguments[0], Path) else ["-m"]), *self._arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=environment | {"OMP_NUM_THREADS": "1", "PYTHONPATH": str(code or Path.cwd())},
            pipesize=1 << 20,
        )
        os.sched_setaffinity(self._child.pid, allowed)

    def send(self, data: bytes) -> None:
        self._child.stdin.write(data)
        self._child.stdin.flush()

    def read_line(self) -> str:
        return self._child.stdout.readline().decode()

    def signal(self, number: int) -> None:
        self._child.send_signal(number)

    def is_running(self) -> bool:
        return self._child.poll() is None

    def so_far(self) -> Usage:
        folder = Path(f"/proc/{self._child.pid}")
        kilobytes, *_ = (folder / "status").read_text().partition("VmHWM:")[2].split() or [0]
        return Usage(_cpu_seconds(self._child.pid), time.monotonic() - self._started, int(kilobytes) / 1024)

    def when_idle(self) -> Usage:
        """Wait until a job has caught up with its pipe, going by its use of the processor."""
        used = self.so_far()
        while True:
            time.sleep(_QUIET)
            if (now := self.so_far()).cpu_seconds - used.cpu_seconds < _IDLE * _QUIET:
                return used
            used = now

    def wait(self) -> Usage:
        self._child.stdin.close()
        peak = 0.0  # the kernel's figure at the exit would count our own memory, from before the exec
        by_process: dict[int, float] = {}
        while not select([self._child.stdout], [], [], _POLL)[0]:
            peak = max(peak, self.so_far().megabytes)
            with suppress(OSError):  # a child has just ended
                by_process |= {pid: _cpu_seconds(pid) for pid in _family(self._child.pid)}
        output = self._child.stdout.read().decode()
        _, status, used = os.wait4(self._child.pid, 0)
        self._child.returncode = os.waitstatus_to_exitcode(status)
        with self._log as log:
            log.seek(0)
            if status := self._child.returncode:
                sys.exit(f"{log.read().decode()}{' '.join(self._arguments)} exited with {status}")
        seconds = time.monotonic() - self._started
        return Usage(used.ru_utime + used.ru_stime, seconds, peak, output, tuple(by_process.values()))

    def finish(self, outcomes: int) -> Usage:
        """Wait for an `openworld run --json`, which must have accepted this many."""
        usage = self.wait()
        if (accepted := json.loads(usage.output)["accepted"]) != outcomes:
            sys.exit(f"{' '.join(self._arguments)} accepted {accepted} outcomes of {outcomes}")
        return usage


def _family(pid: int) -> list[int]:
    return [pid, *map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]


def _cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / _TICKS


def run_arguments(source: object, state: Path, more: Sequence[object] = ()) -> list[object]:
    return ["run", source, "--state", state, "--json", *more]
