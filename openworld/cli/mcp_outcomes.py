"""The tools of `openworld mcp` that find, read and judge runs."""

from collections.abc import Iterator
from datetime import datetime
from threading import Lock
from typing import Annotated, Literal

from msgspec.structs import replace
from pydantic import Field

from openworld.cli.output import moment, short
from openworld.cli.triage import send
from openworld.cli.workspace import Workspace
from openworld.flows.queries.outcomes import SIGNALS, WholeRun, as_stored, scoring, verdict_name, whole_run
from openworld.flows.queries.quoted_data import NOTICE, data
from openworld.flows.store.read.finding import OutcomeFilter, Standing
from openworld.flows.store.read.outcomes import StoredOutcome
from openworld.flows.store.read.pages import Slice
from openworld.schemas.errors import UsageError
from openworld.schemas.outcome import Turn

_Name = Annotated[str, Field(description="An outcome's key or id.", min_length=1, max_length=1_000)]
_Value = Annotated[str | None, Field(max_length=2_000)]


class OutcomeTools:
    def __init__(self, workspace: Workspace, triage: Lock) -> None:
        self._workspace = workspace
        self._triage = triage

    def list_outcomes(
        self,
        gap_id: _Value = None,
        cluster_id: _Value = None,
        unexplained: Annotated[bool, Field(description="Only failures that no gap holds.")] = False,
        session: _Value = None,
        user: _Value = None,
        release: _Value = None,
        tool: _Value = None,
        attribute: Annotated[_Value, Field(description="Such as model=small.")] = None,
        verdict: Literal["failed", "succeeded", "unscored"] | None = None,
        signal: Annotated[_Value, Field(description=f"One of {', '.join(SIGNALS)}.")] = None,
        since: datetime | None = None,
        until: datetime | None = None,
        words: Annotated[_Value, Field(description="In the request or an error.")] = None,
        limit: Annotated[int, Field(ge=1, le=50)] = 10,
        offset: Annotated[int, Field(ge=0, le=10**9)] = 0,
    ) -> str:
        """List the agent's runs, latest first, one a line. Every filter that is given must hold."""
        if signal and signal not in SIGNALS:
            raise UsageError(f"signal must be one of {', '.join(SIGNALS)}")
        wanted = OutcomeFilter(
            gap=gap_id,
            cluster=cluster_id,
            unexplained=unexplained,
            sessions=[session] if session else [],
            users=[user] if user else [],
            release=release,
            tool=tool,
            attribute=attribute,
            verdict=Standing(verdict) if verdict else None,
            signal=signal,
            since=since,
            until=until,
            words=words or "",
        )
        with self._workspace.store() as store:
            wanted = as_stored(wanted, store, self._workspace.config)
            with store.reading() as reader:
                page = reader.finder.page(wanted, Slice(limit, offset))
        if not page.items:
            return "No stored outcome matches."
        of = "" if page.total is None else f" of the {page.total:,} that match"
        more = f" For more, pass offset={page.next_offset}." if page.next_offset else ""
        lines = "\n".join(f"- {_line(each)}" for each in page.items)
        return f"Showing {len(page.items):,}{of}, each by its key.{more}\n{NOTICE}\n\n{lines}"

    def get_outcome(self, outcome: _Name) -> str:
        """Read one run as it happened: its turns, calls, results and errors, and why it has its verdict."""
        with self._workspace.store() as store, store.reading_pages() as reader:
            run = whole_run(reader, outcome)
        named = {
            "session": run.session_id,
            "user": run.user_id,
            "release": run.release,
            "context": run.context,
        }
        facts = data({name: value for name, value in named.items() if value} | (run.attributes or {}))
        lines = "\n".join(f"- {line}" for line in _transcript(run))
        return f"# Outcome {_line(run)}\n\n{NOTICE}\n\nWhy: {data(run.reasons)}\n\nFrom: {facts}\n\n{lines}"

    def score_outcome(
        self,
        outcome: _Name,
        verdict: Literal["succeeded", "failed", "undo"],
        reason: Annotated[str, Field(min_length=1, max_length=2_000, description="Why, for people to read.")],
    ) -> str:
        """Give a run a verdict that outranks the log's, or undo that."""
        with self._workspace.store() as store, store.reading_pages() as reader:
            run = reader.finder.one(outcome)
            command = scoring(reader, run, None if verdict == "undo" else verdict == "succeeded")
        with self._triage:
            if queued := send(self._workspace, [replace(command, actor="mcp", reason=reason)]):
                return queued
        with self._workspace.reading() as reader:
            return f"Done. It now counts as {verdict_name(reader.finder.one(str(run.key)))}."


def _line(run: StoredOutcome) -> str:
    time = f", {moment(run.time)}" if run.timed else ""
    gap = f", in gap {short(run.gap_id)}" if run.gap_id else ""
    return f"{run.key} {verdict_name(run)}{time}{gap}: {data(run.text, 160)}"


def _transcript(run: WholeRun) -> Iterator[str]:
    for entry in run.transcript():
        if isinstance(entry, Turn):
            yield f"{entry.role}: {data(entry.text, 500)}"
            continue
        place, step = entry
        parts = {"tool": step.tool, "arguments": step.arguments, "result": step.result, "error": step.error}
        mark = ", which its gap points to" if place == run.blamed_step else ""
        yield f"step {place + 1}{mark}: {data({name: part for name, part in parts.items() if part})}"
    if run.error:
        yield f"error: {data(run.error)}"
