"""`openworld novelty`: what the agent is known to handle, and what is new."""

import struct

import click
import msgspec

from openworld.cli import output
from openworld.cli.triage import signed, submit
from openworld.cli.workspace import (
    Workspace,
    context_option,
    json_option,
    limit_option,
    pass_workspace,
    search_option,
    workspace_options,
)
from openworld.flows.queries.fields import MEANINGS
from openworld.flows.queries.formatting import clip, context_label, counted, moment, short
from openworld.flows.store.read.finding import OutcomeFilter
from openworld.flows.store.read.pages import Slice
from openworld.operators.text.shares import percent
from openworld.schemas.commands import MarkKnown, ResetNovelty, UnmarkKnown
from openworld.schemas.novelty import Cluster, EmergingTopic

_EXAMPLE_CHARACTERS = 120
_SUMMED = ("outcome_count", "known_count", "fingerprint_count", "cluster_count", "outlier_count")


@click.group()
@workspace_options
def novelty() -> None:
    """Look at what is known and what is new."""


@novelty.command()
@json_option
@pass_workspace
def status(workspace: Workspace, as_json: bool) -> None:
    """Count the known and the new, and show the thresholds."""
    with workspace.reading() as reader:
        contexts = reader.contexts()
    totals = {name: sum(getattr(each, name) for each in contexts) for name in _SUMMED}
    if as_json:
        output.print_json(totals | {"contexts": contexts})
        return
    if not contexts:
        output.say("No outcomes yet.")
        workspace.suggest("Read some", "run", "FILE")
    for place, each in enumerate(sorted(contexts, key=lambda each: -each.outcome_count)):
        if place:
            output.say()
        output.show(output.text(f"Context {short(each.context_hash)}: {context_label(each.context)}", "bold"))
        known = percent(each.known_count / max(each.outcome_count, 1))
        fields = {
            "Outcomes": f"{each.outcome_count:,}, of which {known} were known on arrival",
            "Known": counted(each.fingerprint_count, "fingerprint"),
            "New": f"{counted(each.cluster_count, 'cluster')}, {counted(each.outlier_count, 'outlier')}",
            "Thresholds": f"similarity {each.similarity_threshold:.2f}, dbscan_eps {each.dbscan_eps:.2f}",
        }
        output.show_fields(fields.items())


@novelty.command()
@search_option
@limit_option(30)
@json_option
@pass_workspace
def clusters(workspace: Workspace, words: str, limit: int | None, as_json: bool) -> None:
    """List the clusters of novel requests, largest first."""
    with workspace.reading() as reader:
        page, contexts = reader.cluster_page(None, words, Slice(limit or 10**9)), reader.contexts()
    found = page.items
    if as_json:
        output.print_json([_as_json(each) for each in found])
        return
    if not found and words:
        output.say("No cluster has these words.")
        return
    if not found:
        output.say("No clusters: no kind of novel request has come often enough.")
        workspace.suggest("See what is known", "novelty", "fingerprints")
        return
    labels = {each.context_hash: f" ({context_label(each.context)})" for each in contexts}

    output.show_table(
        {
            "Id": short(each.id),
            "Members": each.member_count,
            "Response": each.response,
            "Gap": short(each.gap_id or "-"),
            "Example": _brief(*each.examples[:1]) + (labels[each.context_hash] if len(contexts) > 1 else ""),
        }
        for each in found
    )
    for stage in dict.fromkeys(each.response for each in found):
        output.note(f"{stage}: {MEANINGS[stage]}")
    _say_if_cut(workspace, len(found), page.total or 0, "clusters")
    workspace.suggest("Look at one", "novelty", "cluster", short(found[0].id))


@novelty.command()
@click.argument("cluster_id", metavar="ID")
@limit_option(10)
@json_option
@pass_workspace
def cluster(workspace: Workspace, cluster_id: str, limit: int | None, as_json: bool) -> None:
    """Show a cluster and its latest members."""
    from openworld.cli.outcomes import outcome_row

    with workspace.reading() as reader:
        found = reader.cluster(cluster_id)
        members = reader.finder.page(
            OutcomeFilter(cluster=found.id), Slice(limit or found.member_count)
        ).items
        gap = (
            found.gap_id
            and f"{short(found.gap_id)} {reader.names.gap(found.context_hash, found.gap_id) or ''}"
        )
        contexts = {each.context_hash: each.context for each in reader.contexts()}
    if as_json:
        output.print_json(_as_json(found) | {"members": members})
        return
    seen = f"{moment(found.first_seen)} to {moment(found.last_seen)}"
    fields: dict[str, output.Cell | None] = {
        "Id": found.id,
        "Context": context_label(contexts[found.context_hash]),
        "Members": found.member_count,
        "Density": f"{found.density:.2f} (how alike its requests are, where 1 is identical)",
        "Response": f"{found.response}: {MEANINGS[found.response]}",
        "Gap": gap or "none",
        "Seen": seen if all(each.timed for each in members) else None,
    }
    output.show_fields(fields.items())
    output.heading("Examples")
    output.show_bullets(found.examples)
    if members:
        output.heading("Latest members")
        output.show_table(map(outcome_row, members))
    output.note("")
    workspace.suggest("If the agent handles these", "novelty", "mark-known", short(found.id))


@novelty.command()
@context_option
@search_option
@limit_option(10)
@json_option
@pass_workspace
def emerging(workspace: Workspace, context: str | None, words: str, limit: int | None, as_json: bool) -> None:
    """List the topics that users began to ask about, most notable first."""
    from openworld.flows.queries.emerging import MOST_CONTEXTS, EmergingTopics

    only = workspace.context_hash(context)
    with workspace.store() as store:
        with store.reading() as reader:
            count = len(reader.contexts())
        found = EmergingTopics(store, workspace.config).listed(only, words)
    if only is None and count > MOST_CONTEXTS:
        output.note(f"Looked at the {MOST_CONTEXTS} busiest of {count:,} contexts. --context names another.")
    if as_json:
        output.print_json(found[:limit])
        return
    if not found and words:
        output.say("No emerging topic has these words.")
    elif not found:
        output.say("No topic has emerged. A context's first traffic does not count.")
    for place, topic in enumerate(found[:limit]):
        if place:
            output.say()
        _show_emerging(topic, with_context=count > 1)
    if limit and len(found) > limit:
        output.note(f"These are {limit:,} of {len(found):,}. --limit shows more.")


@novelty.command()
@limit_option(30)
@json_option
@pass_workspace
def fingerprints(workspace: Workspace, limit: int | None, as_json: bool) -> None:
    """List the known kinds of request, most used first."""
    with workspace.reading() as reader:
        found, total = reader.fingerprints(limit), sum(each.fingerprint_count for each in reader.contexts())
    if as_json:
        output.print_json(found)
        return
    if not found:
        output.say('No fingerprints yet. They come from outcomes with "success": true.')
        return
    output.show_table(
        {
            "Id": short(each.id),
            "Uses": each.use_count,
            "From": "marked" if each.manual else "success",
            "Example": _brief(each.example),
        }
        for each in found
    )
    _say_if_cut(workspace, len(found), total, "fingerprints")


@novelty.command("mark-known")
@click.argument("cluster_id", metavar="ID")
@click.option("--undo", is_flag=True, help="Take the mark back, so that the cluster is listed again.")
@signed
@pass_workspace
def mark_known(workspace: Workspace, cluster_id: str, undo: bool) -> None:
    """Make a cluster's requests known.

    A gap of its unscored requests is resolved. A gap of failures stays as it is.
    """
    if undo:
        with workspace.reading() as reader:
            mark = reader.marking(cluster_id)
        unmark = UnmarkKnown(context_hash=mark.context_hash, cluster_id=mark.cluster_id)
        submit(workspace, [unmark], f"Cluster {short(mark.cluster_id)} is novel again.")
        return
    with workspace.reading() as reader:
        found = reader.cluster(cluster_id)
    command = MarkKnown(context_hash=found.context_hash, cluster_id=found.id)
    submit(workspace, [command], f"Marked cluster {short(found.id)} as known.")


@novelty.command()
@context_option
@signed
@pass_workspace
def reset(workspace: Workspace, context: str | None) -> None:
    """Clear the clusters, and keep the fingerprints."""
    only = workspace.context_hash(context)
    with workspace.reading() as reader:
        contexts = [each for each in reader.contexts() if only in (None, each.context_hash)]
    cleared = counted(sum(each.cluster_count for each in contexts), "cluster")
    commands = [ResetNovelty(context_hash=each.context_hash) for each in contexts]
    submit(workspace, commands, f"Cleared {cleared}, and kept the fingerprints.")


def _show_emerging(topic: EmergingTopic, *, with_context: bool) -> None:
    about = "about " if topic.estimated else ""
    rate = topic.success_rate
    fields = [
        ("Context", with_context and context_label(topic.context)),
        ("Started", moment(topic.started_at)),
        ("Requests", f"{about}{topic.outcome_count:,}"),
        (
            "Success",
            "unscored" if rate is None else f"{percent(rate)} of {about}{topic.scored_count:,} scored",
        ),
        ("Gap", short(topic.gap_id or "")),
    ]
    output.show(output.text(topic.title, "bold"))
    output.show_fields((name, value) for name, value in fields if value)
    output.show_bullets(map(_brief, topic.examples))


def _as_json(cluster: Cluster) -> dict[str, object]:
    centroid = [value for (value,) in struct.iter_unpack("<e", cluster.centroid)]
    return msgspec.structs.asdict(cluster) | {"centroid": centroid}


def _brief(text: str = "") -> str:
    return clip(text, _EXAMPLE_CHARACTERS)


def _say_if_cut(workspace: Workspace, shown: int, total: int, command: str) -> None:
    if total > shown:
        workspace.suggest(f"These are {shown:,} of {total:,}. All", "novelty", command, "--limit", str(total))
