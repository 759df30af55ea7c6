"""`openworld search`: the gaps and clusters that are nearest to a text in meaning."""

import click

from openworld.cli import output
from openworld.cli.output import column, short
from openworld.cli.workspace import Workspace, json_option, pass_workspace
from openworld.flows.store import expand_id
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
    """Find the nearest topic gaps and clusters by meaning."""
    from openworld.flows.queries.advice import Adviser

    with workspace.store() as store:
        with store.reading() as reader:
            contexts = {each.context_hash: each.context for each in reader.contexts()}
        only = None if prefix is None else expand_id("context", prefix, {each: each for each in contexts})
        text = " ".join(words).encode(errors="replace").decode()
        found = Adviser(store, workspace.config).search(text, only, limit)
    if as_json:
        output.print_json(found)
        return
    if not found:
        output.say("There are no topic gaps or clusters to search.")
        return
    columns = [column("Similarity", "number"), column("Kind"), column("ID"), column("Status")]
    columns += [column("Size", "number"), column("About", "prose")]
    if len(contexts) > 1:
        columns.append(column("Context", "prose"))
    output.show_table(columns, (_row(each, contexts)[: len(columns)] for each in found))
    command = ("gaps", "show") if found[0].kind == "gap" else ("novelty", "cluster")
    workspace.suggest("The nearest in full", *command, short(found[0].id))


def _row(found: Found, contexts: dict[str, dict[str, str]]) -> list[output.Cell]:
    status, context = output.marked(found.status or ""), contexts.get(found.context_hash, {})
    similarity, label = f"{found.similarity:.2f}", output.context_label(context)
    return [similarity, found.kind, short(found.id), status, found.size, found.title, label]
