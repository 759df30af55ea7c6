"""Tells whose program is at the other end of a connection on loopback. Only Linux says."""

import os
from contextlib import suppress
from pathlib import Path

_TABLES = (Path("/proc/net/tcp"), Path("/proc/net/tcp6"))
_ROOT = 0  # who could read the state folder anyway, and who forwards a container's ports


def is_another_users(client_port: int, server_port: int) -> bool:
    """False where the system lists no sockets. A socket that is closed already is nobody's, so it counts."""
    rows = []
    for table in _TABLES:
        with suppress(OSError):
            rows += [line.split() for line in table.read_text().splitlines()[1:]]
    server, client = f":{server_port:04X}", f":{client_port:04X}"
    if not any(row[1].endswith(server) for row in rows):
        return False
    owners = {
        int(user) if inode != "0" else None
        for _, local, remote, _, _, _, _, user, _, inode, *_ in rows
        if local.endswith(client) and remote.endswith(server)
    }
    return not owners or not owners <= {os.geteuid(), _ROOT}
