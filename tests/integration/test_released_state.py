"""The tests of state that the releases wrote, with its store in PostgreSQL."""

import os
from contextlib import ExitStack

import pytest

from tests.integration.postgres_server import empty_database
from tests.released.test_state import *  # noqa: F403 - they run here with the fixture below


@pytest.fixture(scope="module")
def new_store_url(request):
    server_url = os.environ.get("TEST_POSTGRES_URL")
    if not server_url:
        server = request.getfixturevalue("_own_postgres")
        server.start()
        server_url = server.url
    with ExitStack() as databases:
        yield lambda: databases.enter_context(empty_database(server_url))
