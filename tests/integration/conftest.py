import os
from contextlib import closing

import pytest

from tests.integration.kafka_server import running_kafka
from tests.integration.postgres_server import PostgresServer, empty_database


@pytest.hookimpl(tryfirst=True)  # before pytest-xdist reads the marks
def pytest_collection_modifyitems(items):
    """A file's tests share one worker, and so do all that need Apache Kafka, which then starts once."""
    for item in items:
        group = "kafka" if "kafka_server" in item.fixturenames else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="session")
def kafka_server():
    with running_kafka(3 if os.environ.get("CHAOS") == "whole" else 1) as server:
        yield server


@pytest.fixture(scope="session")
def _own_postgres():
    with closing(PostgresServer()) as server:
        yield server


@pytest.fixture
def postgres_server(_own_postgres):
    """The server to `stop`, `start` or `restart`. A test that asks for it has its `postgres_url` there."""
    _own_postgres.start()
    return _own_postgres


@pytest.fixture
def postgres_url(request):
    """An empty database: on the server that TEST_POSTGRES_URL names, or else on one of our own."""
    given = os.environ.get("TEST_POSTGRES_URL")
    if given and "postgres_server" not in request.fixturenames:
        with empty_database(given) as url:
            yield url
    else:
        server = request.getfixturevalue("postgres_server")
        with empty_database(server.url) as url:
            yield url
            server.start()
