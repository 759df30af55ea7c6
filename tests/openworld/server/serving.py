"""The real web server in a thread, on loopback, with no job."""

from contextlib import closing, contextmanager
from threading import Thread

import httpx2
from msgspec.structs import replace

from openworld.flows.store import open_store
from openworld.schemas.config import ServerConfig
from openworld.server.access import Tokens
from openworld.server.app import create_app
from openworld.server.ingest import Ingester
from openworld.server.jobs import Jobs
from openworld.server.listener import WebServer, listen, url_of
from openworld.server.service import Service
from tests.flows.traffic import PROJECTION


@contextmanager
def serving(state, config=PROJECTION, **settings):
    """Yield a client, which also has the server's `store` and `state`."""
    config = replace(config, server=ServerConfig(port=0, **settings))
    tokens = Tokens(config.server)
    with (
        closing(open_store(config.store, state, create=True)) as store,
        listen(config.server, tokens) as socket,
    ):
        jobs = Jobs(state, config, store, "openworld.cli.served_job", on_demand=False)
        server = WebServer(create_app(Service(state, config, store, jobs, Ingester(store, config)), tokens))
        thread = Thread(target=server.run, args=[[socket]], daemon=True)
        thread.start()
        try:
            with httpx2.Client(base_url=url_of(socket), timeout=60, trust_env=False) as client:
                client.store, client.state = store, state
                yield client
        finally:
            server.stop()
            thread.join()
