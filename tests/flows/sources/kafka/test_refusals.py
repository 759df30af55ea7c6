"""Fetches and commits that a broker answers with an error."""

import logging

import pytest
from confluent_kafka import KafkaError
from msgspec.structs import replace

from openworld.flows.kafka.address import Address
from openworld.flows.kafka.clients import Clients
from openworld.flows.runtime.runner import run
from openworld.schemas.config import KafkaConfig
from openworld.schemas.errors import OpenworldError
from tests.flows.traffic import PROJECTION, traffic

HASTY = replace(PROJECTION, kafka=KafkaConfig(properties={"fetch.error.backoff.ms": "10"}))


@pytest.fixture
def source(broker):
    broker.send(topic := broker.topic(1), traffic(5))
    return [broker.url(topic)]


def test_passing_fetch_errors_are_waited_out_with_one_warning(broker, source, state, caplog):
    broker.refuse_next(
        "fetch", KafkaError.REQUEST_TIMED_OUT, KafkaError.UNKNOWN, KafkaError.NETWORK_EXCEPTION
    )
    assert run(source, state=state, config=HASTY).accepted == 5
    assert caplog.text.count("Trying for up to 60 s") == 1
    assert "Request timed out" in caplog.text


def test_a_fetch_error_that_lasts_ends_the_job(broker, source, state):
    broker.refuse_next("fetch", *[KafkaError.REQUEST_TIMED_OUT] * 1000)
    config = replace(HASTY, kafka=replace(HASTY.kafka, timeout_seconds=1))
    with pytest.raises(OpenworldError, match=r"cannot read partition 0 of .*Request timed out"):
        run(source, state=state, config=config)


def test_a_refused_commit_is_a_warning_with_its_remedy(broker, source, state, caplog):
    broker.refuse_next("commit", *[KafkaError.UNKNOWN_MEMBER_ID] * 100)
    assert run(source, state=state, config=PROJECTION).accepted == 5
    assert caplog.text.count("cannot commit to the group openworld") == 1
    assert "change kafka.group" in caplog.text


def test_commits_are_said_to_work_again_only_when_every_partitions_do(caplog):
    clients, refused = Clients(Address("broker", "topic"), KafkaConfig()), KafkaError(KafkaError._TIMED_OUT)
    with caplog.at_level(logging.INFO, "openworld"):
        for index, error in [(0, None), (0, refused), (1, refused), (0, None), (1, refused), (1, None)]:
            clients.note_commit(index, error)
    assert [record.levelname for record in caplog.records] == ["WARNING", "INFO"]
