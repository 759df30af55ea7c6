"""The options that place a process in a cluster, and `openworld rescale`."""

from collections.abc import Callable
from typing import Any, TypeVar

import click
from msgspec.structs import replace

from openworld.cli.output import say
from openworld.cli.workspace import Workspace, pass_workspace
from openworld.schemas.config import Config
from openworld.schemas.errors import UsageError

_Function = TypeVar("_Function", bound=Callable[..., Any])


def peer_options(function: _Function) -> _Function:
    process_id = click.option(
        "--process-id", metavar="I", type=click.IntRange(0), help="This process's place in --peers, from 0."
    )
    peers = click.option("--peers", metavar="HOST:PORT,...", help="Every process of a cluster, in order.")
    return process_id(peers(function))


def with_flags(
    config: Config, process_id: int | None, peers: str | None, processes: int | None = None
) -> Config:
    """Put the flags that were given over the settings of [cluster]."""
    listed = None if peers is None else tuple(peer.strip() for peer in peers.split(","))
    flags = {"process_id": process_id, "peers": listed, "processes": processes}
    given = {name: value for name, value in flags.items() if value is not None}
    return replace(config, cluster=replace(config.cluster, **given))


@click.command(short_help="Gather a cluster's state before scaling it down.")
@click.argument("count", metavar="N", type=click.IntRange(1))
@peer_options
@pass_workspace
def rescale(workspace: Workspace, count: int, process_id: int | None, peers: str | None) -> None:
    """Move a stopped cluster's state to its first N processes, so that it can run with those alone.

    Run it on every process of the cluster, with the --process-id, --peers and --state that each ran
    with. If it is interrupted, run it again. Scaling up, and changing --processes, need only a restart.
    """
    from openworld.flows.runtime import runner

    config = with_flags(workspace.config, process_id, peers)
    if count > max(len(config.cluster.peers), 1):
        raise UsageError(
            f"to scale up to {count}, restart with more --peers or --processes: the state follows"
        )
    runner.rescale(workspace.state, config, count)
    if (config.cluster.process_id or 0) < count:
        say(f"The state is ready for {count} {'process' if count == 1 else 'processes'}.")
    else:
        say(f"{workspace.state} holds no state now, and may be deleted.")
