from contextlib import closing

import pytest

from tests.flows.kafka.broker import MockBroker, any_broker


@pytest.fixture
def broker():
    with closing(any_broker()) as broker:
        yield broker


@pytest.fixture
def mock_broker():
    """For faults, which only a broker of our own can be told to have."""
    with closing(MockBroker()) as broker:
        yield broker


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"
