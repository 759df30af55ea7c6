"""The lines that say how much the gaps explain."""

from collections.abc import Iterator

from openworld.cli.output import clip
from openworld.cli.workspace import Workspace
from openworld.flows.queries.explained import explained

_TROUBLES = 3


def explained_lines(workspace: Workspace) -> Iterator[str]:
    with workspace.reading() as reader:
        found = explained(reader)
    if found.shares:
        is_whole = all(each.explained_count >= each.failure_count for each in found.shares)
        rest = "" if is_whole else f" The rest: {workspace.command('outcomes', 'list', '--unexplained')}"
        yield " ".join(map(str, found.shares)) + rest
    if found.commonest:
        yield "Commonest tool errors and hand-offs:"
        yield from (f"  {clip(str(each))}" for each in found.commonest[:_TROUBLES])
