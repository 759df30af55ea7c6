"""The real web server in a thread, on loopback, with no job."""

from contextlib import contextmanager
from threading import Thread

import httpx2
from msgspec.structs import replace

from openworld.deployment import Deployment
from openworld.schemas.config import ServerConfig
from openworld.server.app import web_server
from tests.flows.traffic import PROJECTION


@contextmanager
def serving(state, config=PROJECTION, **settings):
    """Yield a client, which also has the server's `store` and `state`."""
    config = replace(config, server=ServerConfig(port=0, **settings))
    with web_server(Deployment(state, config, {}), starts_jobs=False) as server:
        thread = Thread(target=server.run, args=[[server.socket]], daemon=True)
        thread.start()
        try:
            with httpx2.Client(base_url=server.url, timeout=60, trust_env=False) as client:
                client.store, client.state = server.service.store, state
                yield client
        finally:
            server.stop()
            thread.join()
