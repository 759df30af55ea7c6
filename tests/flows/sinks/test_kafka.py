import json

import pytest
from confluent_kafka import KafkaError
from msgspec.structs import replace

from openworld.flows.runtime.runner import run
from openworld.flows.sinks.kafka import KafkaSink
from openworld.schemas.config import KafkaConfig, SinksConfig
from openworld.schemas.errors import OpenworldError, UsageError
from openworld.schemas.outcome import Reject
from tests.flows.traffic import PROJECTION, in_order, stored, traffic, write


def sending(url, rejects=None, **kafka):
    sinks = SinksConfig(novelty=(url,), gaps=(url,), feedback=(url,), rejects=(rejects or url,))
    return replace(PROJECTION, sinks=sinks, kafka=KafkaConfig(**kafka))


def ids(broker, topic):
    return {json.loads(message.value()).get("event_id") for message in broker.messages(topic)} - {None}


def test_events_go_out_keyed_by_context_and_in_order_and_rejects_go_to_their_own_topic(
    broker, state, tmp_path
):
    events, rejects = broker.topic(), broker.topic()
    config = sending(broker.url(events), broker.url(rejects))
    run([write(tmp_path / "log", traffic(200))], state=state, config=config)
    messages = broker.messages(events)
    sent = [json.loads(message.value()) for message in messages]
    assert [message.key().decode() for message in messages] == [event["context_hash"] for event in sent]
    assert sorted(sent, key=lambda event: event["context_hash"]) == in_order(stored(state)["events"]) != []
    assert sorted(json.loads(message.value())["position"] for message in broker.messages(rejects)) == [
        97,
        194,
    ]


@pytest.mark.parametrize(
    ("refusal", "cause"),
    [
        (KafkaError.MSG_SIZE_TOO_LARGE, "bytes is too large"),
        (KafkaError.TOPIC_AUTHORIZATION_FAILED, "authorization"),
    ],
)
def test_a_message_that_the_broker_refuses_is_an_error_and_the_next_run_sends_it(
    broker, state, tmp_path, refusal, cause
):
    topic, log = broker.topic(), write(tmp_path / "log", traffic(30))
    broker.refuse_next("write", refusal)
    with pytest.raises(OpenworldError, match=f"^cannot write to {broker.url(topic)}: .*{cause}"):
        run([log], state=state, config=sending(broker.url(topic)))
    assert run([log], state=state, config=sending(broker.url(topic))).accepted == 30
    assert ids(broker, topic) == {event["event_id"] for event in stored(state)["events"]}


def test_a_message_too_large_to_send_is_an_error(broker):
    sink = KafkaSink(sending(broker.url(broker.topic()), properties={"message.max.bytes": "1000"}))
    with pytest.raises(OpenworldError, match=r"a message of 2,\d+ bytes is too large"):
        sink.write_batch([Reject("id", "log", 1, "bad", "x" * 2000)])


def test_a_record_whose_event_would_be_too_large_does_not_stop_the_job(broker, state, tmp_path):
    topic, record = broker.topic(), {"id": "x" * 1_010_000, "text": "pay the rent"}
    log = write(tmp_path / "log", [json.dumps(record) + "\n"])
    run([log], state=state, config=sending(broker.url(topic)))
    [event] = stored(state)["events"]
    [message] = broker.messages(topic)
    assert json.loads(message.value()) == event | {"outcome_id": "x" * 1_000 + "…"}


def test_an_epoch_cannot_end_while_the_broker_is_down(broker):
    sink = KafkaSink(sending(broker.url(broker.topic()), timeout_seconds=1))
    broker.down()
    sink.write_batch([Reject("id", "log", 1, "bad", "x")])
    with pytest.raises(OpenworldError, match=r"cannot write to .*timed out"):
        sink.snapshot()


def test_a_slow_broker_holds_the_flow_back_and_loses_nothing(broker):
    topic = broker.topic(1)
    sink = KafkaSink(sending(broker.url(topic), properties={"queue.buffering.max.messages": "10"}))
    broker.delay(30)
    sink.write_batch([Reject(str(number), "log", number, "bad", "x") for number in range(100)])
    broker.delay(0)
    assert len(broker.messages(topic)) >= 90  # no more than the queue's limit was left in memory
    sink.snapshot()
    assert [int(message.key()) for message in broker.messages(topic)] == list(range(100))


def test_rejects_cannot_go_to_a_file():
    with pytest.raises(UsageError, match=r"sinks\.rejects: bad\.jsonl must be kafka://"):
        KafkaSink(replace(PROJECTION, sinks=SinksConfig(rejects=("bad.jsonl",))))
