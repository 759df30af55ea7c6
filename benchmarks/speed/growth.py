"""Rows on how cost grows with gaps, contexts and outcomes. `code` is the release's, or None for today's."""

import json
from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed import agents
from benchmarks.speed.processes import Process, run_arguments
from benchmarks.speed.release import at_release
from benchmarks.speed.runs import Row, Runs, beside, ratio
from benchmarks.speed.traffic import encode, many_gaps

FEW_GAPS, MANY_GAPS, AMONG_GAPS = 100, 1_000, 5_000  # the last is how many outcomes are timed
MIXED = 3_000  # outcomes in the smaller run
CONTEXTS, PER_CONTEXT = 10_000, 5
EARLY, LATE, STRETCH = 100_000, 1_000_000, 50_000  # the time per outcome is that of the stretch before each


def gaps(runs: Runs, code: Path | None = None) -> Iterator[Row]:
    """Both runs have the same outcomes until the timed ones, but for their verdicts."""
    timed, costs = runs.scaled(AMONG_GAPS), []
    for size in (FEW_GAPS, MANY_GAPS):
        lines = list(encode(many_gaps(runs.scaled(size), runs.scaled(MANY_GAPS), timed), size=1))
        job = Process("openworld", *run_arguments("-", runs.new_name()), code=code)
        job.send(b"".join(lines[:-timed]))
        before = job.when_idle()
        job.send(b"".join(lines[-timed:]))
        seconds = job.when_idle().cpu_seconds - before.cpu_seconds
        confirmed = json.loads(job.finish(len(lines)).output)["totals"]["gaps"]["confirmed"]
        costs.append((confirmed, seconds / timed * 1e6))
    (few, first), (many, last) = costs
    measure = f"CPU time per outcome with {many:,} confirmed gaps{at_release(code)}"
    yield measure, f"{last:,.0f} µs", f"with {few:,}: {first:,.0f} µs", ratio(last, first)


def contexts(runs: Runs) -> Iterator[Row]:
    number = runs.scaled(CONTEXTS)
    given = runs.write(runs.traffic.lines(number * PER_CONTEXT, ready=True, contexts=number))
    used = [runs.run(given, code=code) for code in runs.both]
    yield beside(
        f"peak memory with {number:,} idle contexts", "{:,.0f} MB", *(each.megabytes for each in used)
    )
    yield beside(
        "an outcome in that run", "{:,.0f} µs", *(each.cpu_seconds / given.size * 1e6 for each in used)
    )


def tenfold(runs: Runs) -> Iterator[Row]:
    size = runs.scaled(MIXED)
    inputs = [runs.write(agents.mixed(runs.traffic, each)) for each in (size, 10 * size)]
    used = [[runs.run(given, code=code) for given in inputs] for code in runs.both]
    measure = f"`run` on {10 * size:,} records and traces"
    yield beside(measure, "{:.1f} s", *(large.cpu_seconds for _, large in used))
    yield beside("its time over that of a tenth", "{:.1f}", *(b.cpu_seconds / a.cpu_seconds for a, b in used))
    yield beside("its memory over that of a tenth", "{:.1f}", *(b.megabytes / a.megabytes for a, b in used))


def million(runs: Runs, code: Path | None = None) -> Iterator[Row]:
    """One run, fed through a pipe, which holds the writer within a few hundred outcomes of the job."""
    early, late, stretch = (runs.scaled(size) for size in (EARLY, LATE, STRETCH))
    state, whose = runs.new_name(), at_release(code)
    job, used = Process("openworld", *run_arguments("-", state), code=code), {}
    for number, line in enumerate(encode(runs.traffic.lines(late, ready=True), size=1), 1):
        job.send(line)
        if number in (early - stretch, early, late - stretch, late):
            used[number] = job.so_far()
    peak = max(used[late].megabytes, job.finish(late).megabytes)

    first, last = (
        (used[n].cpu_seconds - used[n - stretch].cpu_seconds) / stretch * 1e6 for n in (early, late)
    )
    measure = f"CPU time per outcome at {late:,}{whose}"
    yield measure, f"{last:,.0f} µs", f"at {early:,}: {first:,.0f} µs", ratio(last, first)
    measure, before = f"peak memory at {late:,}{whose}", used[early].megabytes
    yield measure, f"{peak:,.0f} MB", f"at {early:,}: {before:,.0f} MB", ratio(peak, before)
    stored = (state / "store.sqlite").stat().st_size / late
    yield f"the store's size per outcome{whose}", f"{stored:,.0f} bytes", "", ""
