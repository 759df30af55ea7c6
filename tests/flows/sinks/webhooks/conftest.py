from contextlib import closing

import pytest

from openworld.flows.store import open_store
from openworld.schemas.config import StoreConfig
from tests.flows.sinks.webhooks.receiver import Receiver


@pytest.fixture
def receiver(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with closing(Receiver()) as receiver:
        yield receiver


@pytest.fixture
def store(tmp_path):
    with closing(open_store(StoreConfig(), tmp_path, create=True)) as store:
        yield store
