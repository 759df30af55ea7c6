"""A throw-away PostgreSQL server on loopback, and empty databases on any server."""

import os
import pwd
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit
from uuid import uuid4

import psycopg

PASSWORD = "correct-horse-battery"
# A locale whose order differs from SQLite's, so that a query which depends on it fails.
_ENGLISH = "TEMPLATE template0 ENCODING 'UTF8' LOCALE_PROVIDER icu ICU_LOCALE 'en' LOCALE 'C'"


class PostgresServer:
    """`stop` and `start` keep the data and the port."""

    def __init__(self):
        self._programs = _find_programs()
        self._folder = Path(tempfile.mkdtemp(prefix="postgres-"))  # pytest's own is closed to other users
        self._as_user = {}
        if os.geteuid() == 0:  # the server refuses to run as root
            user = pwd.getpwnam("postgres")
            self._as_user = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
            os.chown(self._folder, user.pw_uid, user.pw_gid)
        self.port = _free_port()
        self.url = f"postgresql://tester:{PASSWORD}@127.0.0.1:{self.port}/postgres"
        self.running = False
        (self._folder / "password").write_text(PASSWORD)
        (self._folder / "password").chmod(0o644)
        options = "-U tester --pwfile password -A scram-sha-256 -E UTF8 --no-locale --no-sync"
        self._run("initdb", *options.split())

    def start(self):
        if not self.running:
            options = f"-h 127.0.0.1 -p {self.port} -k '' -c fsync=off -c shared_buffers=32MB"
            self._run("pg_ctl", "start", "--wait", "-l", "log", "-o", options)
            self.running = True

    def stop(self, mode="immediate"):
        """The mode "immediate" is a crash, and "fast" an orderly shutdown."""
        if self.running:
            self._run("pg_ctl", "stop", "--wait", "-m", mode)
            self.running = False

    def restart(self, mode="immediate"):
        self.stop(mode)
        self.start()

    def close(self):
        self.stop()
        shutil.rmtree(self._folder)

    @contextmanager
    def pgbouncer(self, url, mode, setting=""):
        """Yield `url` as it is reached through a PgBouncer of its own."""
        program = shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer")
        assert program, "PgBouncer is not installed: run .ci/install-postgres"
        port = _free_port()
        (self._folder / "users").write_text(f'"tester" "{PASSWORD}"\n')
        (self._folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = scram-sha-256\nauth_file = users\npool_mode = {mode}\n{setting}\n"
            "server_round_robin = 1\n"  # so that a client seldom gets the same session twice
        )
        for name in ("users", "pgbouncer.ini"):
            (self._folder / name).chmod(0o644)
        with subprocess.Popen([program, "-q", "pgbouncer.ini"], cwd=self._folder, **self._as_user) as pooler:
            try:
                while not _is_listening(port):
                    assert pooler.poll() is None, "PgBouncer did not start"
                    time.sleep(0.02)
                yield url.replace(f":{self.port}/", f":{port}/")
            finally:
                pooler.kill()

    def _run(self, program, *arguments):
        command = [self._programs / program, "-D", self._folder / "data", *arguments]
        done = subprocess.run(command, cwd=self._folder, capture_output=True, text=True, **self._as_user)
        assert done.returncode == 0, done.stdout + done.stderr


@contextmanager
def empty_database(server_url, options=_ENGLISH):
    name = f"test_{uuid4().hex}"
    with psycopg.connect(server_url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name} {options}")
    try:
        yield urlsplit(server_url)._replace(path=f"/{name}").geturl()
    finally:
        with psycopg.connect(server_url, autocommit=True) as connection:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


def _free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _find_programs():
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    assert found, "PostgreSQL 15 or later is not installed: run .ci/install-postgres"
    return Path(found).resolve().parent
