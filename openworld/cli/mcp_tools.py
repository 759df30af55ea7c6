"""The tools of `openworld mcp`. Their docstrings are what the agent reads, and each answer is Markdown."""

import inspect
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from functools import partial, wraps
from itertools import chain, pairwise
from threading import Lock
from typing import Annotated, Any, Literal

import msgspec
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from openworld.cli.summary import estimate_line, gap_counts_line
from openworld.cli.workspace import Workspace
from openworld.flows.queries import comparison, review
from openworld.flows.queries.advice import Adviser
from openworld.flows.queries.brief import gap_brief, gap_line, labelled
from openworld.flows.queries.evaluation import evaluation_cases
from openworld.flows.queries.example_runs import with_example_runs
from openworld.flows.queries.fields import run_facts, run_transcript, verdict_name
from openworld.flows.queries.formatting import NOTICE, counted, data, moment, short
from openworld.flows.queries.outcomes import find_outcomes, scoring, taking_filters, whole_run
from openworld.flows.queries.report import markdown
from openworld.flows.queries.triage import gap_command
from openworld.flows.store import GapFilter, GapOrder, Page, Slice, StoredOutcome
from openworld.flows.system.identity import product_version
from openworld.schemas.commands import DismissGap, ReopenGap, ResolveGap, SnoozeGap
from openworld.schemas.errors import OpenworldError, UsageError
from openworld.schemas.gap import Kind, Status
from openworld.schemas.time import DAY

_INSTRUCTIONS = (
    "openworld finds gaps: topics, errors, tools or attributes on which an AI agent keeps failing. To fix "
    "one, find it with list_gaps or search_gaps, read get_gap, and test the fix on get_evaluation_cases. "
    f"Once the fix has run, check it with compare_releases. {NOTICE}"
)
_ACTIONS = {"resolve": ResolveGap, "dismiss": DismissGap, "snooze": SnoozeGap, "reopen": ReopenGap}
_CASE_FIELDS = ("label", "text", "error", "tools", "response")
_CASE_CHARACTERS = 500  # of each text. `gaps export` has them whole
_ANSWER_CHARACTERS = 12_000  # about 3,000 tokens
_NEAREST = 200  # gaps and clusters, among which a search finds its gaps
_WRITING = Lock()  # triage may run the flow, which redirects the process's standard error

_GapId = Annotated[str, Field(description="A gap's id, or a unique start of it.", max_length=64)]
_Limit = Annotated[int, Field(ge=1, le=50)]
_Offset = Annotated[int, Field(ge=0, le=10**9)]
_Outcome = Annotated[str, Field(description="An outcome's key or id.", min_length=1, max_length=1_000)]
_Text = Annotated[str, Field(min_length=1, max_length=2_000)]


def make_server(workspace: Workspace, *, allow_triage: bool) -> MCPServer:
    server = MCPServer("openworld", instructions=_INSTRUCTIONS, version=product_version(), log_level=None)
    about_gaps = list_gaps, search_gaps, get_gap, get_evaluation_cases, compare_releases
    reading: list[Callable[..., str]] = [*about_gaps, list_outcomes, get_outcome]
    writing: list[Callable[..., str]] = [triage_gap, score_outcome, runs_to_review] if allow_triage else []
    for tool in (*reading, *writing):
        hints = ToolAnnotations(read_only_hint=tool in reading, open_world_hint=False)
        answer = _answering(tool, workspace, writes=tool in writing)
        server.add_tool(answer, description=inspect.getdoc(tool), annotations=hints, structured_output=False)
    return server


def _answering(tool: Callable[..., str], given: Workspace, *, writes: bool) -> Callable[..., str]:
    """Keep an answer short, and give the agent the cause of an error, which the SDK would hide."""

    @wraps(tool)
    def answer(**arguments: Any) -> str:
        # Each call opens the store anew, since a run may make it, or replace it, while the server lives.
        workspace = Workspace(given.state, given.config, given.flags)
        workspace.actor, workspace.reason = "mcp", arguments.get("reason")
        try:
            with _WRITING if writes else nullcontext(), workspace:
                text = tool(workspace, **arguments)
        except OpenworldError as error:
            raise ToolError(str(error)) from error
        if len(text) <= _ANSWER_CHARACTERS:
            return text
        kept = text[:_ANSWER_CHARACTERS].rpartition("\n")[0]  # a whole line, so that no code span stays open
        return f"{kept}\n\nThe answer is cut short here. Ask for less, or use the openworld command."

    answer.__signature__ = inspect.signature(partial(tool, given))  # type: ignore[attr-defined]
    return answer


def _listing(heading: str, items: Iterable[str]) -> str:
    lines = "\n".join(f"- {item}" for item in items)
    return f"{heading}\n{NOTICE}\n\n{lines}" if lines else heading


def _showing(page: Page[Any]) -> str:
    of = "" if page.total is None else f" of the {page.total:,} that match"
    more = f" For more, pass offset={page.next_offset}." if page.next_offset else ""
    return f"Showing {len(page.items):,}{of}.{more}"


def _run_line(run: StoredOutcome) -> str:
    time = f", {moment(run.time)}" if run.timed else ""
    gap = f", in gap {short(run.gap_id)}" if run.gap_id else ""
    return f"{run.key} {verdict_name(run)}{time}{gap}: {data(run.text, 160)}"


def _releases(names: list[str]) -> str:
    return f"Newest first, they are {data(names, 120)}. {NOTICE}" if names else "No outcome has a release."


def list_gaps(
    workspace: Workspace,
    status: Literal["confirmed", "monitoring", "dismissed", "resolved", "all"] = "confirmed",
    kind: Literal["topic", "error", "tool", "attribute", "behavior", "outage"] | None = None,
    release: Annotated[_Text | None, Field(description="Only gaps with an outcome of it.")] = None,
    limit: _Limit = 10,
    offset: _Offset = 0,
) -> str:
    """List what the agent keeps failing at, worst first, one gap a line."""
    reader, statuses = workspace.reader, [] if status == "all" else [Status(status)]
    if release and release not in (names := [each.name for each in reader.releases.listed()]):
        raise UsageError(f"name a release that is in the store. {_releases(names)}")
    wanted = GapFilter(statuses, kinds=[Kind(kind)] if kind else [], release=release)
    page, counts = reader.gap_page(wanted, GapOrder.WORST, Slice(limit, offset)), reader.gap_counts()
    return _listing(f"Gaps: {gap_counts_line(counts)}. {_showing(page)}", map(gap_line, page.items))


def search_gaps(workspace: Workspace, query: _Text, limit: _Limit = 5) -> str:
    """Find gaps of any status by a request's meaning, or by words such as a tool's name or an error."""
    if not query.strip():
        raise UsageError("the query is empty")
    worded = workspace.reader.gap_page(GapFilter(words=query), GapOrder.WORST, Slice(limit)).items
    lines, note = {gap.id: f"{gap_line(gap)} (has the words)" for gap in worded}, ""
    workspace.stop_reading()  # the search may find a gap that is newer
    try:
        adviser = Adviser(workspace.store, workspace.config)
        near = adviser.search(query, GapFilter(list(Status)), _NEAREST) if len(lines) < limit else []
    except OpenworldError as error:
        near, note = [], f" The search by meaning failed: {error}"
    for each in near:
        if each.id not in lines and len(lines) < limit:
            lines[each.id] = f"{gap_line(workspace.reader.gap(each.id))} (similarity {each.similarity:.2f})"
    found = "Gaps with these words, then those near in meaning."
    return _listing((found if lines else "No gap matches.") + note, lines.values())


def get_gap(workspace: Workspace, gap_id: _GapId) -> str:
    """Get one gap's evidence: its rate, causes, example requests, failed runs and suggested fixes."""
    return gap_brief(with_example_runs(workspace.reader, workspace.reader.gap(gap_id)))


def get_evaluation_cases(workspace: Workspace, gap_id: _GapId, limit: _Limit = 10) -> str:
    """Get up to `limit` varied failing requests of a gap, and similar successes that a fix must keep."""
    gap = workspace.reader.gap(gap_id)
    cases = msgspec.to_builtins(evaluation_cases(workspace.reader, gap, limit))
    if not cases:
        return "None of this gap's outcomes is still stored: see store.retention_days."
    whole = workspace.command("gaps", "export", short(gap.id), "--output", "cases.jsonl")
    lines = (data({key: case[key] for key in _CASE_FIELDS if case[key]}, _CASE_CHARACTERS) for case in cases)
    return _listing(
        f"{counted(len(cases), 'case')}, with long texts cut. To write them whole: {whole}", lines
    )


def compare_releases(workspace: Workspace, before: _Text | None = None, after: _Text | None = None) -> str:
    """Say what got worse or better. By default it compares the two newest releases."""
    names = [each.name for each in workspace.reader.releases.listed()]
    after = after or next(iter(names), None)
    before = before or dict(pairwise(names)).get(after or "")
    if not (before and after and before != after and {before, after} <= set(names)):
        raise UsageError(f"name two different releases that are in the store. {_releases(names)}")
    found = comparison.compare_releases(workspace.reader, before, after)
    heading = f"# From {data(before)} to {data(after)}: {found.verdict}"
    return "\n\n".join([heading, NOTICE, found.summary, markdown(found, most=5)])


def triage_gap(
    workspace: Workspace,
    gap_id: _GapId,
    action: Literal["resolve", "dismiss", "snooze", "reopen"],
    reason: Annotated[_Text, Field(description="Why, for the log that people read.")],
    release: Annotated[_Text | None, Field(description="For resolve: the release with the fix.")] = None,
    days: Annotated[float | None, Field(gt=0, le=3_650, description="For snooze: how long.")] = None,
) -> str:
    """Mark a gap as fixed, silence it for good or for some days, or undo one of those."""
    if (action == "snooze") != (days is not None) or (release and action != "resolve"):
        raise UsageError("snooze needs `days`, and only resolve takes `release`")
    fields = {"seconds": days * DAY} if days else {"release": release} if release else {}
    command = gap_command(workspace.reader, _ACTIONS[action], gap_id, **fields)
    return workspace.submit([command], lambda: _listing("Done.", [gap_line(workspace.reader.gap(gap_id))]))


@taking_filters(lambda kind, text: Annotated[kind, Field(description=text)], gap="gap_id")
def list_outcomes(
    workspace: Workspace,
    words: Annotated[str, Field(description="In the request or an error.", max_length=2_000)] = "",
    limit: _Limit = 10,
    offset: _Offset = 0,
    **filters: Any,
) -> str:
    """List the agent's runs, latest first, one a line. Every filter that is given must hold."""
    filters["gap"] = filters.pop("gap_id")
    page = find_outcomes(workspace.store, workspace.config, Slice(limit, offset), words=words, **filters)
    if not page.items:
        return "No stored outcome matches."
    return _listing(f"{_showing(page)} Each begins with its key.", map(_run_line, page.items))


def get_outcome(workspace: Workspace, outcome: _Outcome) -> str:
    """Read one run as it happened: its turns, calls, results and errors, and why it has its verdict."""
    run, quote = whole_run(workspace.reader, outcome), partial(data, length=500)
    return _listing(
        f"# Outcome {run.key}", labelled(chain(run_facts(run, quote), run_transcript(run, quote)))
    )


def score_outcome(
    workspace: Workspace,
    outcome: _Outcome,
    verdict: Literal["succeeded", "failed", "undo"],
    reason: Annotated[_Text, Field(description="Why, for people to read.")],
) -> str:
    """Give a run a verdict that outranks the log's, or undo that."""
    run = workspace.reader.finder.one(outcome)
    command = scoring(workspace.reader, run, None if verdict == "undo" else verdict == "succeeded")
    return workspace.submit(
        [command],
        lambda: f"Done. It now counts as {verdict_name(workspace.reader.finder.one(str(run.key)))}.",
    )


def runs_to_review(workspace: Workspace, limit: _Limit = review.BATCH) -> str:
    """Get the runs whose verdicts would teach the most, and the failure rate that answers so far give.

    Read each with get_outcome, and judge it with score_outcome. Judge all of them, in order: one that is
    left out widens the interval.
    """
    runs = review.runs_to_review(workspace.store, workspace.config, limit)
    estimate = review.estimated_failure_rate(workspace.reader, workspace.config)
    rate = f"Estimated failure rate: {estimate_line(estimate)}. " if estimate else ""
    task = "Judge these, each by its key." if runs else "No recent run is waiting for a verdict."
    return _listing(rate + task, (f"{run.key}: {data(run.text, 160)}" for run in runs))
