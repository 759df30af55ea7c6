"""`openworld search`: the gaps, clusters and emerging topics that are near a text in meaning."""

import click

from openworld.cli import output
from openworld.cli.output import column, short
from openworld.cli.workspace import Workspace, json_option, pass_workspace
from openworld.flows.store import expand_id
from openworld.flows.store.read.paged import GapFilter
from openworld.schemas.advice import Found


@click.command()
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@click.option("--context", "prefix", metavar="HASH", help="Only this context: its hash, or a unique prefix.")
@click.option(
    "--limit", metavar="N", type=click.IntRange(1, 10**9), default=10, help="Print at most N.  [default: 10]"
)
@json_option
@pass_workspace
def search(
    workspace: Workspace, words: tuple[str, ...], prefix: str | None, limit: int, as_json: bool
) -> None:
    """Find topic gaps, clusters and emerging topics by meaning."""
    from openworld.flows.queries.advice import Adviser

    with workspace.store() as store:
        with store.reading() as reader:
            contexts = {each.context_hash: each.context for each in reader.contexts()}
        only = None if prefix is None else expand_id("context", prefix, contexts)
        text = " ".join(words).encode(errors="replace").decode()
        found = Adviser(store, workspace.config).search(text, GapFilter(context_hash=only), limit)
    if as_json:
        output.print_json(found)
        return
    if not found:
        output.say("No topic gap, cluster or emerging topic is near this in meaning.")
        workspace.suggest("Look for the words", "gaps", "list", "--all", "--search", text)
        return
    columns = [column("Similarity", "number"), column("Kind"), column("ID"), column("Status")]
    columns += [column("Size", "number"), column("About", "prose")]
    if len(contexts) > 1:
        columns.append(column("Context", "prose"))
    output.show_table(columns, (_row(each, contexts)[: len(columns)] for each in found))
    id_ = short(found[0].id)
    commands = {"gap": ("gaps", "show", id_), "cluster": ("novelty", "cluster", id_)}
    workspace.suggest("The nearest in full", *commands.get(found[0].kind, ("novelty", "emerging")))


def _row(found: Found, contexts: dict[str, dict[str, str]]) -> list[output.Cell]:
    status, context = output.marked(found.status or ""), contexts.get(found.context_hash, {})
    similarity, label = f"{found.similarity:.2f}", output.context_label(context)
    return [similarity, found.kind, short(found.id), status, found.size, found.title, label]
