from contextlib import closing

import pytest

from tests.flows.kafka.broker import MockBroker


@pytest.fixture
def broker():
    with closing(MockBroker()) as broker:
        yield broker


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"
