"""`openworld inspect`: how a file would be read."""

from collections.abc import Iterator

import click
from msgspec.structs import asdict, replace

from openworld.cli import options
from openworld.cli.summary import NO_VERDICT, say_likely_verdicts
from openworld.cli.tables import show_fields, show_table
from openworld.cli.workspace import Command, Workspace
from openworld.console import heading, print_json, say
from openworld.flows.queries.formatting import clip, counted, moment
from openworld.flows.sources.inspection import Inspection, inspect_source
from openworld.operators.facts.verdict import judge
from openworld.operators.signals.run import failing_signals
from openworld.schemas.errors import OpenworldError
from openworld.schemas.outcome import Outcome
from openworld.schemas.signals import VERDICT_WORDS, RunSignal, VerdictSource
from openworld.schemas.time import utc

_NO_PATTERN = "none: it reads as a failure, as plumbing, or as about no one. A Type: line settles it"


@click.command(cls=Command)
@click.argument("source", metavar="FILE")
@options.count(5, "Show N outcomes.")
@options.json
@options.reading()
def inspect(workspace: Workspace, source: str, format_: str | None, limit: int, as_json: bool) -> None:
    """Show a file's format, where each field comes from, and its first outcomes.

    FILE may be - for stdin. No state is read or written.
    """
    found = inspect_source(source, workspace.config, format_)
    found = replace(found, outcomes=found.outcomes[:limit], rejects=found.rejects[:limit])
    failing = failing_signals(workspace.config.failure)
    if as_json:
        print_json(asdict(found) | {"outcomes": [_as_json(each, failing) for each in found.outcomes]})
    else:
        _show(found, failing)
    if not (found.outcome_count or found.score_count):
        raise OpenworldError(f"no usable record in {clip(found.source)}")


def _as_json(outcome: Outcome, failing: frozenset[RunSignal]) -> dict[str, object]:
    verdict, fields = judge(outcome, failing), asdict(outcome)
    del fields["dialogue"], fields["error_is_of_step"], fields["assumed_scale"]
    source = VerdictSource.INFERRED if verdict.inferred else VerdictSource.GIVEN
    return fields | {
        "time": utc(outcome.time),
        "embedding": outcome.ready_vector.tolist() or None,
        "failed": verdict.failed,
        "verdict_source": None if verdict.failed is None else source,
        "signals": outcome.signals or (),
    }


def _show(found: Inspection, failing: frozenset[RunSignal]) -> None:
    show_fields(_facts(found))
    if found.mapping:
        heading("Mapping")
        show_fields([*found.mapping.items(), ("(unused)", ", ".join(found.unused) or None)])
    if found.outcomes:
        heading("First outcomes")
    for outcome in found.outcomes:
        verdict = judge(outcome, failing)
        inferred = " (inferred)" if verdict.inferred and verdict.failed else ""
        say(f"{found.source}:{outcome.origin.position}  {VERDICT_WORDS[verdict.failed]}{inferred}")
        show_fields((f"  {label}", value) for label, value in _fields(outcome) if value)
    if found.rejects:
        heading("First rejects")
        show_table({"at": each.position, "cause": each.cause} for each in found.rejects)
    unscored = found.outcome_count and not (found.failure_count or found.success_count)
    if unscored and found.format != "fragment" and all(each.signals is None for each in found.outcomes):
        say()
        say(NO_VERDICT)
    say_likely_verdicts(found.likely_verdicts)


def _facts(found: Inspection) -> Iterator[tuple[str, str]]:
    details = [
        f"in {found.layout}" if found.layout != found.format else None,
        found.compression,
        found.encoding,
        found.separator and f"separated by {found.separator!r}",
        found.header_line and f"header on line {found.header_line}",
        found.date_order and f"dates {found.date_order}",
    ]
    yield "Format", ", ".join(str(each) for each in [found.format, *details] if each)
    unscored = found.outcome_count - found.failure_count - found.success_count
    verdicts = f"{found.failure_count:,} failed, {found.success_count:,} succeeded, {unscored:,} unscored"
    yield "Outcomes", f"{found.outcome_count:,}{'' if found.complete else ' in its first part'}: {verdicts}"
    if found.score_count:
        yield "Scores", counted(found.score_count, "score")
    yield "Rejects", f"{found.reject_count:,}"
    if found.out_of_order:
        yield "Order", "not by time. `run` sorts files, but not stdin"


def _fields(outcome: Outcome) -> Iterator[tuple[str, str | None]]:
    yield "text", outcome.text
    yield "id", outcome.id
    yield "time", moment(utc(outcome.time))
    yield "context", " ".join(f"{key}={value}" for key, value in outcome.context.items())
    yield "session", outcome.session_id
    yield "user", outcome.user_id
    yield "release", outcome.release
    yield "tools", ", ".join(outcome.tools or ())
    yield "error", outcome.error
    yield "signals", ", ".join(outcome.signals or ())
    yield "url", outcome.url
    if fragment := outcome.fragment:
        yield "pattern", fragment.type or _NO_PATTERN
        yield "implication", fragment.implication
        yield "related", ", ".join(fragment.related)
