from threading import Event

import pytest

from openworld.deployment import Deployment
from openworld.flows.embedding.projection import ProjectionEncoder
from openworld.flows.runtime.runner import run
from openworld.schemas.errors import OpenworldError
from openworld.server.service import Service
from tests.flows.traffic import PROJECTION, traffic, write


@pytest.fixture
def service(tmp_path):
    run([write(tmp_path / "none.jsonl", [])], state=tmp_path / "state", config=PROJECTION)
    with Service(Deployment(tmp_path / "state", PROJECTION, {}), starts_jobs=False) as service:
        yield service


@pytest.fixture
def asked(monkeypatch):
    """It is set once the model has embedded the warm-up's question."""
    event, encode = Event(), ProjectionEncoder.encode

    def noting(self, texts):
        if list(texts) == ["hello"]:
            event.set()
        return encode(self, texts)

    monkeypatch.setattr(ProjectionEncoder, "encode", noting)
    return event


def fill(service):
    run([write(service.state.parent / "in.jsonl", traffic(20))], state=service.state, config=PROJECTION)


def test_the_model_is_loaded_before_the_server_starts(service, asked):
    fill(service)
    service.warm_up()
    assert asked.is_set()


def test_with_an_empty_store_it_is_loaded_when_outcomes_come(service, asked):
    service.warm_up()
    assert not asked.is_set()
    fill(service)
    assert asked.wait(60)


def test_a_model_that_cannot_load_does_not_stop_the_server(service, monkeypatch):
    failures = []

    def fail(self, texts):
        failures.append(texts)
        raise OpenworldError("cannot load the model")

    fill(service)
    monkeypatch.setattr(ProjectionEncoder, "encode", fail)
    service.warm_up()
    assert len(failures) == 1
