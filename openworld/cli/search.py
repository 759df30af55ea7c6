"""`openworld search`: the gaps, clusters and emerging topics that are near a text in meaning."""

import click

from openworld.cli import output
from openworld.cli.workspace import Workspace, context_option, json_option, pass_workspace
from openworld.flows.queries.formatting import context_label, short
from openworld.flows.store import GapFilter
from openworld.schemas.advice import Found


@click.command()
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@context_option
@click.option(
    "--limit", metavar="N", type=click.IntRange(1, 10**9), default=10, help="Print at most N.  [default: 10]"
)
@json_option
@pass_workspace
def search(
    workspace: Workspace, words: tuple[str, ...], context: str | None, limit: int, as_json: bool
) -> None:
    """Find gaps, clusters and emerging topics by meaning."""
    from openworld.flows.queries.advice import Adviser

    only = workspace.context_hash(context)
    with workspace.store() as store:
        with store.reading() as reader:
            contexts = {each.context_hash: each.context for each in reader.contexts()}
        text = " ".join(words).encode(errors="replace").decode()
        found = Adviser(store, workspace.config).search(text, GapFilter(context_hash=only), limit)
    if as_json:
        output.print_json(found)
        return
    if not found:
        output.say("No gap, cluster or emerging topic is near this in meaning.")
        workspace.suggest("Look for the words", "gaps", "list", "--all", "--search", text)
        return
    output.show_table((_row(each, contexts) for each in found), prose=["About", "Context"])
    id_ = short(found[0].id)
    commands = {"gap": ("gaps", "show", id_), "cluster": ("novelty", "cluster", id_)}
    workspace.suggest("The nearest in full", *commands.get(found[0].kind, ("novelty", "emerging")))


def _row(found: Found, contexts: dict[str, dict[str, str]]) -> dict[str, output.Cell]:
    context = {"Context": context_label(contexts.get(found.context_hash, {}))} if len(contexts) > 1 else {}
    head = {"Similarity": f"{found.similarity:.2f}", "Kind": found.kind, "Id": short(found.id)}
    return {**head, "Status": found.status or "", "Size": found.size, "About": found.title, **context}
