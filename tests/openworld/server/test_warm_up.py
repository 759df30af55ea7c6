from contextlib import closing
from threading import Event

import pytest

from openworld.flows.embedding.projection import ProjectionEncoder
from openworld.flows.runtime.runner import run
from openworld.flows.store import open_store
from openworld.schemas.errors import OpenworldError
from openworld.server.service import Service
from openworld.server.warm_up import warmed_up
from tests.flows.traffic import PROJECTION, traffic, write


@pytest.fixture
def service(tmp_path):
    run([write(tmp_path / "none.jsonl", [])], state=tmp_path / "state", config=PROJECTION)
    with closing(open_store(PROJECTION.store, tmp_path / "state", create=False)) as store:
        yield Service(tmp_path / "state", PROJECTION, store, None, None)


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
    with warmed_up(service):
        assert asked.is_set()


def test_with_an_empty_store_it_is_loaded_when_outcomes_come(service, asked):
    with warmed_up(service):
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
    with warmed_up(service):
        assert len(failures) == 1
