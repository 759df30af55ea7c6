"""`openworld novelty`: what the agent is known to handle, and what is new. `search` looks among them."""

import struct

import click
from msgspec.structs import asdict

from openworld.cli import options
from openworld.cli.outcomes import outcome_row
from openworld.cli.tables import Cell, show, show_fields, show_table, text
from openworld.cli.workspace import Query, Result, Triage, Workspace, group
from openworld.console import heading, note, note_if_cut, say
from openworld.flows.queries.fields import MEANINGS
from openworld.flows.queries.formatting import clip, context_label, counted, moment, short
from openworld.flows.store import GapFilter, Slice
from openworld.flows.store.read.finding import OutcomeFilter
from openworld.operators.text.shares import percent
from openworld.schemas.advice import Found
from openworld.schemas.novelty import Cluster, EmergingTopic

_EXAMPLE_CHARACTERS = 120
_SUMMED = ("outcome_count", "known_count", "fingerprint_count", "cluster_count", "outlier_count")

novelty = group("novelty", "Look at what is known and what is new.")


@novelty.command(cls=Query)
def status(workspace: Workspace) -> Result:
    """Count the known and the new, and show the thresholds."""
    contexts = workspace.reader.contexts()
    yield {name: sum(getattr(each, name) for each in contexts) for name in _SUMMED} | {"contexts": contexts}
    if not contexts:
        say("No outcomes yet.")
        workspace.suggest("Read some", "run", "FILE")
    for place, each in enumerate(sorted(contexts, key=lambda each: -each.outcome_count)):
        known = percent(each.known_count / max(each.outcome_count, 1))
        fields = {
            "Outcomes": f"{each.outcome_count:,}, of which {known} were known on arrival",
            "Known": counted(each.fingerprint_count, "fingerprint"),
            "New": f"{counted(each.cluster_count, 'cluster')}, {counted(each.outlier_count, 'outlier')}",
            "Thresholds": f"similarity {each.similarity_threshold:.2f}, dbscan_eps {each.dbscan_eps:.2f}",
        }
        _show_title(place, f"Context {short(each.context_hash)}: {context_label(each.context)}")
        show_fields(fields.items())


@novelty.command(cls=Query)
@options.search
@options.limit(30)
def clusters(workspace: Workspace, words: str, limit: int) -> Result:
    """List the clusters of novel requests, largest first."""
    page = workspace.reader.cluster_page(None, words, Slice(limit))
    yield [_as_json(each) for each in page.items]
    if page.items:
        labels = _context_labels(workspace)
        show_table(_cluster_row(each, labels) for each in page.items)
        for stage in dict.fromkeys(each.response for each in page.items):
            note(f"{stage}: {MEANINGS[stage]}")
        note_if_cut("largest", len(page.items), page.total)
        workspace.suggest("Look at one", "novelty", "cluster", short(page.items[0].id))
    elif words:
        say("No cluster has these words.")
    else:
        say("No clusters: no kind of novel request has come often enough.")
        workspace.suggest("See what is known", "novelty", "fingerprints")


def _cluster_row(cluster: Cluster, labels: dict[str, str]) -> dict[str, Cell]:
    context = f" ({labels[cluster.context_hash]})" if len(labels) > 1 else ""
    head: dict[str, Cell] = {"Id": short(cluster.id), "Members": cluster.member_count}
    example = _brief(*cluster.examples[:1]) + context
    return head | {"Response": cluster.response, "Gap": short(cluster.gap_id or "-"), "Example": example}


@novelty.command(cls=Query)
@click.argument("cluster_id", metavar="ID")
@options.limit(10)
def cluster(workspace: Workspace, cluster_id: str, limit: int) -> Result:
    """Show a cluster and its latest members."""
    reader = workspace.reader
    found = reader.cluster(cluster_id)
    members = reader.finder.page(OutcomeFilter(cluster=found.id), Slice(limit)).items
    yield _as_json(found) | {"members": members}
    title = found.gap_id and reader.names.gap(found.context_hash, found.gap_id)
    seen = f"{moment(found.first_seen)} to {moment(found.last_seen)}"
    fields: dict[str, Cell | None] = {
        "Id": found.id,
        "Context": _context_labels(workspace)[found.context_hash],
        "Members": found.member_count,
        "Density": f"{found.density:.2f} (how alike its requests are, where 1 is identical)",
        "Response": f"{found.response}: {MEANINGS[found.response]}",
        "Gap": f"{short(found.gap_id)} {title or ''}" if found.gap_id else "none",
        "Seen": seen if all(each.timed for each in members) else None,
    }
    show_fields(fields.items())
    heading("Examples")
    show_fields(("-", each) for each in found.examples)
    if members:
        heading("Latest members")
        show_table(map(outcome_row, members))
    note()
    workspace.suggest("If the agent handles these", "novelty", "mark-known", short(found.id))


@novelty.command(cls=Query)
@options.context
@options.search
@options.limit(10)
def emerging(workspace: Workspace, context: str | None, words: str, limit: int) -> Result:
    """List the topics that users began to ask about, most notable first."""
    from openworld.flows.queries.emerging import MOST_CONTEXTS, EmergingTopics

    found = EmergingTopics(workspace.store, workspace.config).listed(workspace.context_hash(context), words)
    count = len(workspace.reader.contexts())
    if context is None and count > MOST_CONTEXTS:
        note(f"Looked at the {MOST_CONTEXTS} busiest of {count:,} contexts. --context names another.")
    yield found[:limit]
    if not found and words:
        say("No emerging topic has these words.")
    elif not found:
        say("No topic has emerged. A context's first traffic does not count.")
    for place, topic in enumerate(found[:limit]):
        _show_title(place, topic.title)
        _show_emerging(topic, with_context=count > 1)
    note_if_cut("first", len(found[:limit]), len(found))


def _show_emerging(topic: EmergingTopic, *, with_context: bool) -> None:
    about, rate = "about " if topic.estimated else "", topic.success_rate
    fields = {
        "Context": context_label(topic.context) if with_context else None,
        "Started": moment(topic.started_at),
        "Requests": f"{about}{topic.outcome_count:,}",
        "Success": "unscored" if rate is None else f"{percent(rate)} of {about}{topic.scored_count:,} scored",
        "Gap": topic.gap_id and short(topic.gap_id),
    }
    show_fields(fields.items())
    show_fields(("-", _brief(each)) for each in topic.examples)


@novelty.command(cls=Query)
@options.limit(30)
def fingerprints(workspace: Workspace, limit: int) -> Result:
    """List the known kinds of request, most used first."""
    page = workspace.reader.fingerprint_page(None, Slice(limit))
    yield page.items
    if not page.items:
        say('No fingerprints yet. They come from outcomes with "success": true.')
        return
    origins = {True: "marked", False: "success"}
    show_table(
        {"Id": short(f.id), "Uses": f.use_count, "From": origins[f.manual], "Example": _brief(f.example)}
        for f in page.items
    )
    note_if_cut("first", len(page.items), page.total)


@novelty.command(cls=Triage)
@click.argument("cluster_id", metavar="ID")
@click.option("--undo", is_flag=True, help="Take the mark back, so that the cluster is listed again.")
def mark_known(workspace: Workspace, cluster_id: str, undo: bool) -> None:
    """Make a cluster's requests known.

    A gap of its unscored requests is resolved. A gap of failures stays as it is.
    """
    command = workspace.marking_known(cluster_id, undo=undo)
    id_ = short(command.cluster_id)
    done = f"Cluster {id_} is novel again." if undo else f"Marked cluster {id_} as known."
    say(workspace.submit([command], done))


@novelty.command(cls=Triage)
@options.context
def reset(workspace: Workspace, context: str | None) -> None:
    """Clear the clusters, and keep the fingerprints."""
    cleared = counted(len(workspace.reader.clusters(workspace.context_hash(context))), "cluster")
    commands = workspace.resetting_novelty(context)
    say(workspace.submit(commands, f"Cleared {cleared}, and kept the fingerprints."))


@click.command(cls=Query)
@click.argument("words", metavar="TEXT", type=options.as_utf8, nargs=-1, required=True)
@options.context
@options.count(10, "Print at most N.")
def search(workspace: Workspace, words: tuple[str, ...], context: str | None, limit: int) -> Result:
    """Find gaps, clusters and emerging topics by meaning."""
    from openworld.flows.queries.advice import Adviser

    query, wanted = " ".join(words), GapFilter(context_hash=workspace.context_hash(context))
    found = Adviser(workspace.store, workspace.config).search(query, wanted, limit)
    yield found
    if not found:
        say("No gap, cluster or emerging topic is near this in meaning.")
        workspace.suggest("Look for the words", "gaps", "list", "--all", "--search", query)
        return
    labels, id_ = _context_labels(workspace), short(found[0].id)
    show_table((_found_row(each, labels) for each in found), prose=["About", "Context"])
    commands = {"gap": ("gaps", "show", id_), "cluster": ("novelty", "cluster", id_)}
    workspace.suggest("The nearest in full", *commands.get(found[0].kind, ("novelty", "emerging")))


def _found_row(found: Found, labels: dict[str, str]) -> dict[str, Cell]:
    context = {"Context": labels[found.context_hash]} if len(labels) > 1 else {}
    head = {"Similarity": f"{found.similarity:.2f}", "Kind": found.kind, "Id": short(found.id)}
    return {**head, "Status": found.status or "", "Size": found.size, "About": found.title, **context}


def _context_labels(workspace: Workspace) -> dict[str, str]:
    return {each.context_hash: context_label(each.context) for each in workspace.reader.contexts()}


def _show_title(place: int, title: str) -> None:
    if place:
        say()
    show(text(title, "bold"))


def _as_json(cluster: Cluster) -> dict[str, object]:
    return asdict(cluster) | {"centroid": [value for (value,) in struct.iter_unpack("<e", cluster.centroid)]}


def _brief(request: str = "") -> str:
    return clip(request, _EXAMPLE_CHARACTERS)
