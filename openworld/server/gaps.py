"""Routes that read gaps and their solutions, and that compare releases."""

from collections import defaultdict
from typing import Annotated

from litestar import Response
from litestar.params import QueryParameter
from msgspec.structs import asdict, replace

from openworld.flows.queries import evaluation
from openworld.flows.queries.example_runs import Attempt, GapWithRuns, attempts, with_example_runs
from openworld.flows.queries.explained import Explained, explained
from openworld.flows.store import GapOrder, Page, StoredOutcome
from openworld.flows.store.read.charts import Series
from openworld.flows.store.read.gaps import GapSummary, Suggestion
from openworld.flows.store.read.releases import Release
from openworld.schemas.comparison import Comparison
from openworld.schemas.events import Event
from openworld.schemas.gap import Gap
from openworld.server.errors import RefusalError
from openworld.server.routing import ContextHash, Feed, Hours, Id, Part, Read, Served, WantedGaps, Words, get

_JSON_LINES = "application/x-ndjson"
_NAME = QueryParameter(min_length=1, max_length=1_000, description="A release's name.")
_FAILURES = QueryParameter(ge=1, le=evaluation.MOST_FAILURES, description="The most failures.")
_SORT = QueryParameter(
    description="Worst is confirmed gaps by `expected_rate`, then the others by severity and failures. "
    "Avoidable is by the failures that a fix would save."
)


class ListedGap(Gap, frozen=True, kw_only=True):
    sparkline: list[int]  # failures in equal steps over the window, up to the context's clock


class TriedSuggestion(Suggestion, frozen=True, kw_only=True):
    attempts: list[Attempt]  # of this solution, latest first


@get("/api/gaps")
def list_gaps(
    service: Served,
    reader: Read,
    wanted: WantedGaps,
    part: Part,
    q: Words = "",
    sort: Annotated[GapOrder, _SORT] = GapOrder.WORST,
) -> Page[ListedGap]:
    """List gaps, worst first. `q` looks in ids, title, subject, causes, context and stored requests."""
    page = reader.gap_page(replace(wanted, words=q), sort, part)
    lines = reader.charts.sparklines(page.items, service.config.gaps.window_seconds / 3600)
    return page.holding([ListedGap(**asdict(gap), sparkline=lines[gap.id]) for gap in page.items])


@get("/api/gap-counts")
def count_gaps(reader: Read, context_hash: ContextHash) -> GapSummary:
    """Count the gaps by status, and the confirmed ones by severity, category and kind."""
    return reader.gap_summary(context_hash)


@get("/api/explained")
def show_explained(reader: Read, context_hash: ContextHash) -> Explained:
    """Say how many of the failures the gaps hold, and list the commonest tool errors and hand-offs."""
    return explained(reader, context_hash)


@get("/api/gaps/{gap_id:str}")
def show_gap(reader: Read, gap_id: Id) -> GapWithRuns:
    """Return a gap with its evidence, its solutions and a few of its failed runs."""
    return with_example_runs(reader, reader.gap(gap_id))


@get("/api/gaps/{gap_id:str}/failures")
def gap_failures(reader: Read, gap_id: Id, part: Part) -> Page[StoredOutcome]:
    """List a gap's outcomes, latest first. `url` is null unless it is http(s)."""
    return reader.member_page(reader.gap(gap_id), part)


@get("/api/gaps/{gap_id:str}/history")
def gap_history(reader: Read, gap_id: Id, part: Part) -> Feed[Event]:
    """List the events of a gap and of those that it absorbed, newest first."""
    return Feed.of(reader, reader.history_page(reader.gap(gap_id), part))


@get("/api/gaps/{gap_id:str}/series")
def gap_series(reader: Read, gap_id: Id, hours: Hours = 168) -> Series:
    """Count the gap's outcomes and failures over time, beside the rest of its context."""
    return reader.charts.of_gap(reader.gap(gap_id), hours)


@get("/api/solutions")
def list_solutions(
    reader: Read,
    context_hash: ContextHash,
    part: Part,
    applied: Annotated[bool | None, QueryParameter(description="Default: both kinds.")] = None,
) -> Page[TriedSuggestion]:
    """List applied solutions with their effect, latest first, and then those suggested for confirmed gaps."""
    page = reader.solution_page(applied, context_hash, part)
    tried = defaultdict(list)
    for gap_id in {each.gap_id for each in page.items if each.solution.effect}:
        for attempt in attempts(reader, reader.gap(gap_id)):
            tried[attempt.solution.id].append(attempt)
    return page.holding(
        [TriedSuggestion(**asdict(each), attempts=tried[each.solution.id]) for each in page.items]
    )


@get("/api/gaps/{gap_id:str}/evaluation", media_type=_JSON_LINES)
def export_gap(
    reader: Read, gap_id: Id, limit: Annotated[int, _FAILURES] = evaluation.FAILURES
) -> Response[bytes]:
    """Download varied failing requests, and up to half as many nearby successes, as labelled JSON Lines."""
    gap = reader.gap(gap_id)
    lines = evaluation.json_lines(evaluation.evaluation_cases(reader, gap, limit))
    if not lines:
        raise RefusalError(410, f"there is nothing to export, because {evaluation.NONE_STORED}")
    headers = {"Content-Disposition": f'attachment; filename="gap-{gap.id}.jsonl"'}
    return Response(lines, media_type=_JSON_LINES, headers=headers)


@get("/api/releases")
def list_releases(reader: Read, context_hash: ContextHash, part: Part) -> Page[Release]:
    """List the releases that outcomes have named, newest first."""
    return part.of(reader.releases.listed(context_hash))


@get("/api/compare")
def compare(
    service: Served, before: Annotated[str, _NAME], after: Annotated[str, _NAME], context_hash: ContextHash
) -> Comparison:
    """Say what got worse or better between two releases, from the latest 10,000 outcomes of each."""
    return service.comparer.compare(service.store, before, after, context_hash)
