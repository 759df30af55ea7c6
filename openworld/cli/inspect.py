"""`openworld inspect`: how a file would be read."""

import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click
import msgspec

from openworld.cli.input_options import input_options
from openworld.cli.output import heading, print_json, say, show_fields, show_table
from openworld.cli.workspace import Workspace, json_option, pass_workspace
from openworld.flows.queries.formatting import clip, counted, moment
from openworld.operators.facts.verdict import judge
from openworld.operators.signals.run import failing_signals
from openworld.schemas.errors import OpenworldError
from openworld.schemas.outcome import Outcome
from openworld.schemas.pattern import Fragment
from openworld.schemas.signals import VERDICT_WORDS, RunSignal, VerdictSource
from openworld.schemas.time import utc

if TYPE_CHECKING:
    from openworld.flows.sources.inspection import Inspection

_LIKELY_SHOWN = 5
_NO_PATTERN = "none: it reads as a failure, as plumbing, or as about no one. A Type: line settles it"


@click.command(short_help="Show how a file would be read, and change nothing.")
@click.argument("source", metavar="FILE")
@click.option(
    "--limit", metavar="N", type=click.IntRange(1), default=5, help="Show N outcomes.  [default: 5]"
)
@json_option
@pass_workspace
@input_options
def inspect(workspace: Workspace, source: str, format_: str | None, limit: int, as_json: bool) -> None:
    """Show a file's format, where each field comes from, and its first outcomes.

    FILE may be - for stdin. No state is read or written.
    """
    from openworld.flows.sources.inspection import inspect_source

    found = inspect_source(source, workspace.config, format_)
    found = msgspec.structs.replace(found, outcomes=found.outcomes[:limit], rejects=found.rejects[:limit])
    failing = failing_signals(workspace.config.failure)
    if as_json:
        print_json(
            msgspec.structs.asdict(found) | {"outcomes": [_as_json(each, failing) for each in found.outcomes]}
        )
    else:
        _show(found, failing)
    if not (found.outcome_count or found.score_count):
        raise OpenworldError(f"no usable record in {clip(found.source)}")


def _as_json(outcome: Outcome, failing: frozenset[RunSignal]) -> dict[str, object]:
    verdict, fields = judge(outcome, failing), msgspec.structs.asdict(outcome)
    del fields["dialogue"], fields["error_is_of_step"], fields["assumed_scale"]
    source = VerdictSource.INFERRED if verdict.inferred else VerdictSource.GIVEN
    return fields | {
        "time": utc(outcome.time),
        "failed": verdict.failed,
        "verdict_source": None if verdict.failed is None else source,
        "signals": outcome.signals or (),
    }


def _show(found: "Inspection", failing: frozenset[RunSignal]) -> None:
    show_fields(_facts(found))
    if found.mapping:
        heading("Mapping")
        show_fields(
            [*found.mapping.items(), *([("(unused)", ", ".join(found.unused))] if found.unused else [])]
        )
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
        say(
            "No outcome has a verdict, so no failure can be found. Name one with --map success=NAME, "
            'or define failure in the configuration: [failure] score = "NAME", threshold = 0.5.'
        )
    show_likely_verdicts(found)


def show_likely_verdicts(found: "Inspection") -> None:
    if paths := found.likely_verdicts[:_LIKELY_SHOWN]:
        flag = shlex.quote(f"success={paths[0]}")
        say(f"These fields are true or false, and may be the verdict: {clip(', '.join(paths))}.")
        say(f"To use one, give --map {flag}, or failed= in place of success= if true means failure.")


def _facts(found: "Inspection") -> Iterator[tuple[str, str]]:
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


def _fields(outcome: Outcome) -> list[tuple[str, str | None]]:
    return [
        ("text", outcome.text),
        ("id", outcome.id),
        ("time", moment(utc(outcome.time))),
        ("context", " ".join(f"{key}={value}" for key, value in outcome.context.items())),
        ("session", outcome.session_id),
        ("user", outcome.user_id),
        ("release", outcome.release),
        ("tools", ", ".join(outcome.tools or ())),
        ("error", outcome.error),
        ("signals", ", ".join(outcome.signals or ())),
        ("url", outcome.url),
        *(_fragment_fields(outcome.fragment) if outcome.fragment else ()),
    ]


def _fragment_fields(fragment: Fragment) -> list[tuple[str, str | None]]:
    return [
        ("pattern", fragment.type or _NO_PATTERN),
        ("implication", fragment.implication),
        ("related", ", ".join(fragment.related)),
    ]
