"""The row for a processor without VNNI, taken on one that has it by hiding it from the timed processes.

That gives the instructions of an older processor, and not its speed at each of them.
"""

import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed.runs import Row, Runs, ratio

MEASURE = "distinct texts a second, in 8 bits, with VNNI and AVX-512 hidden"


def has_vnni() -> bool:
    return "vnni" in Path("/proc/cpuinfo").read_text()


def without_vnni(runs: Runs) -> Iterator[Row]:
    library = runs.new_name().with_suffix(".so")
    if obstacle := _build(library):
        yield MEASURE, f"not measured: {obstacle}", "", ""
        return
    ours = runs.rate(runs.texts, preload=library)
    peer, _ = runs.peer("sentence_transformers", runs.texts, preload=library)
    against = f"sentence-transformers, embedding only, in 32 bits, with the same hidden: {peer:,.0f}"
    yield MEASURE, f"{ours:,.0f}", against, ratio(ours, peer)


def _build(library: Path) -> str | None:
    """Compile the library and try it. Return what stands in the way, if anything."""
    if not has_vnni():
        return "this processor has no VNNI, so the other rows are without it"
    if not shutil.which("cc"):
        return "it needs a C compiler"
    compile_it = ["cc", "-O2", "-shared", "-fPIC", "-o", library, Path(__file__).with_suffix(".c")]
    for command in (compile_it, ["env", f"LD_PRELOAD={library}", "true"]):
        if (done := subprocess.run(command, capture_output=True, text=True, check=False)).returncode:
            return done.stderr.partition("\n")[0] or f"{command[0]} exited with {done.returncode}"
    return None
