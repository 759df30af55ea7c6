"""Peers find each other, on the ports that Bytewax takes over afterwards, and check that they agree."""

import errno
import logging
import re
import socket
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import msgspec

from openworld.flows.embedding import choose_pipeline
from openworld.flows.runtime.cluster.group import Job, ProcessGroup
from openworld.flows.runtime.cluster.link import Failed, Hello, Link
from openworld.flows.system.disk import attempt
from openworld.flows.system.identity import product_version
from openworld.flows.system.waiting import keep_trying
from openworld.schemas.base import derive_id
from openworld.schemas.config import ClusterConfig
from openworld.schemas.errors import OpenworldError, UsageError

_log = logging.getLogger("openworld")

_PAUSE = 0.1  # seconds between attempts
_HELLO_SECONDS = 5  # for a caller to connect, and to say who it is
_MAX_PORT = 65_535
_NUMERIC_HOST = re.compile(r"[\d.]+|.*:.*")
# These hold secrets, or may differ between machines. Any other section must agree, including a new one.
_LOCAL_SECTIONS = ("cluster", "embedding", "kafka", "log", "metrics", "server", "store", "webhooks")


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


def shared_settings(job: Job) -> dict[str, str]:
    """Return a digest of each value that could change a result, by name."""
    config, embedding, hooks = job.config, job.config.embedding, job.config.webhooks
    pipeline = choose_pipeline(embedding, None)
    # An unset one follows the state or the traffic, so it differs from one that names the default.
    unset = [getattr(embedding, name) is None for name in ("backend", "model", "mask", "precision", "prefix")]
    model = pipeline.digest or str(pipeline)
    values: dict[str, object] = {
        "version of openworld": product_version(),
        "topics": sorted(each.topic for each in job.topics),
        "--format": job.format,
        "--follow": job.follow,
        "the count to rescale to": job.rescale_to,
        "number of peers": len(config.cluster.peers),
        "embedding pipeline": (model, pipeline.masking, pipeline.precision, pipeline.prefix, unset),
        "kafka.group": config.kafka.group,
        "store.retention_days": config.store.retention_days,
        # Process 0 sends them, but every process fills the outbox.
        "webhooks": (bool(hooks.url or hooks.url_file), bool(hooks.slack_url or hooks.slack_url_file)),
    }
    for section, settings in msgspec.to_builtins(config).items():
        if section not in _LOCAL_SECTIONS:
            values |= {f"{section}.{key}": value for key, value in settings.items()}
    if path := config.novelty.known_texts:
        with attempt("read novelty.known_texts", path):
            values["novelty.known_texts"] = Path(path).expanduser().read_bytes()
    # A default of 5 and a setting of 5.0 agree.
    return {name: derive_id(float(value) if type(value) is int else value) for name, value in values.items()}


def objection(ours: Hello, theirs: Hello) -> str | None:
    """Say why process 0 cannot work with a caller."""
    if theirs.manifest.id != ours.manifest.id if theirs.manifest and ours.manifest else theirs.partitions:
        return "its state folder belongs to another job"
    own, other = ours.shared_settings, theirs.shared_settings
    names = [name for name in own | other if own.get(name) != other.get(name)]
    return f"it differs from process 0 in: {', '.join(names)}" if names else None


def meet_peers(group: ProcessGroup, cluster: ClusterConfig, own: Hello) -> list[Hello]:
    """Give the group its links, and return every process's hello, in the order of their ids."""
    if group.leads:
        others = _receive_peers(cluster, own)
        group.links = list(others)
        group.tell(hellos := [own, *others.values()])
        return hellos
    group.links = [_call_leader(cluster)]
    group.tell(own)
    return group.links[0].expect(list)


def _receive_peers(cluster: ClusterConfig, own: Hello) -> dict[Link, Hello]:
    """As process 0, wait for all the others. One that is turned away may be put right and come again."""
    deadline, refusal = time.monotonic() + cluster.wait_seconds, ""
    names = {index: f"process {index} ({peer})" for index, peer in enumerate(cluster.peers) if index}
    arrived: dict[int, tuple[Link, Hello]] = {}
    with _listen(cluster.peers[0], cluster.wait_seconds) as server, ExitStack() as on_failure:
        _log.info("Waiting up to %g s for the other processes.", cluster.wait_seconds)
        server.settimeout(_PAUSE)
        while absent := [index for index in names if index not in arrived or arrived[index][0].has_hung_up()]:
            if time.monotonic() > deadline:
                late = ", ".join(names[index] for index in absent)
                cause = f"{late} did not join in {cluster.wait_seconds:g} s (cluster.wait_seconds){refusal}"
                for link, _ in arrived.values():
                    link.send(Failed(cause))
                raise OpenworldError(cause)
            if not (caller := _answer(server)):
                continue
            link, hello = caller
            on_failure.callback(link.close)
            if cause := objection(own, hello) or ("" if hello.process_id in absent else "its id is taken"):
                cause = f"process {hello.process_id} was refused: {cause}"
                _log.warning("%s", cause)
                link.send(Failed(cause, usage=True))
                link.close()
                refusal = f"; {cause}"
            else:
                link.peer, arrived[hello.process_id] = names[hello.process_id], caller
                link.set_timeout(cluster.wait_seconds)
        on_failure.pop_all()
    return dict(arrived[index] for index in names)


def _call_leader(cluster: ClusterConfig) -> Link:
    seconds, leader = cluster.wait_seconds, f"process 0 ({cluster.peers[0]})"
    _listen(cluster.peers[cluster.process_id or 0], seconds).close()  # Bytewax would only panic
    _log.info("Waiting up to %g s for %s.", seconds, leader)
    connect = partial(socket.create_connection, _split(cluster.peers[0]), _HELLO_SECONDS)
    try:
        connection = keep_trying(connect, OSError, seconds=seconds, pause=_PAUSE)
    except OSError as error:
        cause = f"{seconds:g} s (cluster.wait_seconds): {error.strerror or error}"
        raise OpenworldError(f"{leader} did not answer in {cause}") from None
    # Process 0 may wait as long again for the others, and then has a reason to give.
    return Link(connection, leader, 2 * seconds)


def _answer(server: socket.socket) -> tuple[Link, Hello] | None:
    try:
        link = Link(server.accept()[0], "a caller", _HELLO_SECONDS)
        return link, link.expect(Hello)
    except OpenworldError:  # such as a port scan or a health probe
        link.close()
    except (TimeoutError, ConnectionError):
        pass
    return None


def _listen(address: str, seconds: float) -> socket.socket:
    """Bind this address and no other. A new pod's own name may take a while to resolve, or to move."""
    host, port = _split(address)

    def bind() -> socket.socket:
        family, *_, place = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        return socket.create_server(place, family=family)

    def is_dns(error: OSError) -> bool:
        is_stale = error.errno == errno.EADDRNOTAVAIL and not _NUMERIC_HOST.fullmatch(host)
        return is_stale or isinstance(error, socket.gaierror)

    try:
        return keep_trying(bind, OSError, is_dns, seconds=seconds, pause=_PAUSE)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise OpenworldError(f"cannot listen on {address}, this process's address: {cause}") from None


def _split(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not host or "/" in host or not (port.isascii() and port.isdigit() and 0 < int(port) <= _MAX_PORT):
        raise UsageError(f"--peers: write each address as HOST:PORT, not {address!r}")
    return host.removeprefix("[").removesuffix("]"), int(port)
