"""Processes on different machines finding each other, on the ports that Bytewax takes over afterwards."""

import errno
import logging
import socket
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress

from openworld.flows.runtime.cluster.link import Failed, Hello, Link, PeerError
from openworld.schemas.config import ClusterConfig
from openworld.schemas.errors import OpenworldError, UsageError

_log = logging.getLogger("openworld")

_RETRY_SECONDS = 0.1
_HELLO_SECONDS = 5  # for a caller to connect, and to say who it is
_MAX_PORT = 65_535


def check_settings(cluster: ClusterConfig) -> None:
    count = len(cluster.peers)
    if count and cluster.processes > 1:
        raise UsageError("--processes is for one machine, and --peers for several: give only one of them")
    if cluster.process_id and not count:
        raise UsageError("--process-id needs --peers, the addresses of all processes in order")
    if count > 1 and cluster.process_id is None:
        raise UsageError("--peers needs --process-id, this process's place among them from 0")
    if count and (cluster.process_id or 0) >= count:
        raise UsageError(f"--process-id must be from 0 to {count - 1}, a place among the peers")
    if len({_split(peer) for peer in cluster.peers}) < count:
        raise UsageError("--peers names one address twice")


def receive_peers(
    cluster: ClusterConfig, objection: Callable[[Hello], str | None]
) -> list[tuple[Link, Hello]]:
    """As process 0, wait for all the others. One that is turned away may be put right and come again."""
    deadline = time.monotonic() + cluster.wait_seconds
    arrived: dict[int, tuple[Link, Hello]] = {}
    refusal = ""
    with _listen(cluster.peers[0], deadline) as server, ExitStack() as on_failure:
        _log.info("Waiting up to %g s for the other processes.", cluster.wait_seconds)
        server.settimeout(_RETRY_SECONDS)
        while absent := [
            index for index in range(1, len(cluster.peers)) if not _is_there(arrived.get(index))
        ]:
            if time.monotonic() > deadline:
                names = ", ".join(f"process {index} ({cluster.peers[index]})" for index in absent)
                cause = f"{names} did not join in {cluster.wait_seconds:g} s (cluster.wait_seconds){refusal}"
                for link, _ in arrived.values():
                    link.send(Failed(cause))
                raise PeerError(cause)
            if not (caller := _answer(server)):
                continue
            link, hello = caller
            on_failure.callback(link.close)
            taken = hello.process_id not in absent
            if cause := objection(hello) or ("its id is taken" if taken else ""):
                cause = f"process {hello.process_id} was refused: {cause}"
                _log.warning("%s", cause)
                link.send(Failed(cause, usage=True))
                link.close()
                refusal = f"; {cause}"
            else:
                link.peer = f"process {hello.process_id} ({cluster.peers[hello.process_id]})"
                link.set_timeout(cluster.wait_seconds)
                arrived[hello.process_id] = caller
        on_failure.pop_all()
    return [arrived[index] for index in sorted(arrived)]


def call_leader(cluster: ClusterConfig) -> Link:
    deadline = time.monotonic() + cluster.wait_seconds
    _listen(cluster.peers[cluster.process_id or 0], deadline).close()  # Bytewax would only panic
    leader = f"process 0 ({cluster.peers[0]})"
    _log.info("Waiting up to %g s for %s.", cluster.wait_seconds, leader)
    while True:
        try:
            connection = socket.create_connection(_split(cluster.peers[0]), _HELLO_SECONDS)
        except OSError as error:
            if time.monotonic() > deadline:
                cause = f"{cluster.wait_seconds:g} s (cluster.wait_seconds): {error.strerror or error}"
                raise PeerError(f"{leader} did not answer in {cause}") from None
            time.sleep(_RETRY_SECONDS)
        else:
            # Process 0 may wait as long again for the others, and then has a reason to give.
            return Link(connection, leader, 2 * cluster.wait_seconds)


def _answer(server: socket.socket) -> tuple[Link, Hello] | None:
    with suppress(TimeoutError, ConnectionError):
        link = Link(server.accept()[0], "a caller", _HELLO_SECONDS)
        try:
            return link, link.expect(Hello)
        except OpenworldError:  # such as a port scan or a health probe
            link.close()
    return None


def _is_there(peer: tuple[Link, Hello] | None) -> bool:
    return peer is not None and not peer[0].hung_up()


def _listen(address: str, deadline: float) -> socket.socket:
    """Bind this address and no other. A new pod's own name may take a while to resolve, or to move."""
    while True:
        try:
            family, _, _, _, place = socket.getaddrinfo(*_split(address), type=socket.SOCK_STREAM)[0]
            return socket.create_server(place, family=family)
        except OSError as error:
            stale = error.errno == errno.EADDRNOTAVAIL and _split(address)[0] != place[0]
            if not (isinstance(error, socket.gaierror) or stale) or time.monotonic() > deadline:
                cause = str(error.strerror).partition(" (while")[0]
                raise OpenworldError(f"cannot listen on {address}, this process's address: {cause}") from None
        time.sleep(_RETRY_SECONDS)


def _split(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not host or "/" in host or not (port.isascii() and port.isdigit() and 0 < int(port) <= _MAX_PORT):
        raise UsageError(f"--peers: write each address as HOST:PORT, not {address!r}")
    return host.removeprefix("[").removesuffix("]"), int(port)
