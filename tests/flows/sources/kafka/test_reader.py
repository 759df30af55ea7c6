"""The mock writes no transaction markers and compacts nothing, so these script what a broker would send."""

import time
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
from confluent_kafka import KafkaError, Message

from openworld.flows.kafka.address import Address
from openworld.flows.kafka.clients import Clients
from openworld.flows.sources.kafka.reader import PartitionReader
from openworld.flows.sources.kafka.values import ValueParser
from openworld.schemas.errors import OpenworldError
from tests.flows.traffic import PROJECTION


def reader_of(offsets, end, eof=None, code=KafkaError._PARTITION_EOF):
    script = [Message(offset=offset, value=b'{"text": "pay"}') for offset in offsets]
    if eof:
        script.append(Message(offset=eof, error=KafkaError(code)))
    consumer = SimpleNamespace(
        get_watermark_offsets=lambda *_: (0, end),
        assign=lambda _: None,
        poll=lambda _: script.pop(0) if script else None,
    )
    clients = Clients(Address("broker", "topic"), PROJECTION.kafka)
    clients.consumer = lambda: consumer
    reader = PartitionReader(clients, 0, PROJECTION, ValueParser(clients, PROJECTION, None))
    reader.seek(None)
    return reader


def read(reader):
    fetched = reader.fetch(100, 10_000, past_end=False)
    return [record.origin.position for message in fetched for record in message.records], reader.offset


def test_a_marker_at_the_end_is_passed():
    assert read(reader_of([0, 1], end=3, eof=3)) == ([0, 1], 3)


def test_a_gap_across_the_end_stops_there_and_leaves_the_next_message_for_the_next_run():
    assert read(reader_of([0, 4, 9], end=7)) == ([0, 4], 7)


def test_a_batch_that_the_client_cannot_decode_is_not_skipped():
    with pytest.raises(OpenworldError, match="cannot read partition 0"):
        read(reader_of([0], end=3, eof=1, code=KafkaError._BAD_COMPRESSION))


def test_silence_is_not_the_end():
    assert read(reader_of([0], end=3)) == ([0], 1)


@pytest.mark.parametrize("waiting", [0, 3])
def test_two_errors_an_hour_apart_are_one_outage_only_if_messages_were_waiting(monkeypatch, waiting):
    reader, refusal = reader_of([], end=waiting), Message(error=KafkaError(KafkaError.REQUEST_TIMED_OUT))
    answers = [refusal, None, refusal, None]
    monkeypatch.setattr(reader._consumer, "poll", lambda _: answers.pop(0))
    reader.fetch(1, 1, past_end=True)
    later = time.monotonic() + 3600
    monkeypatch.setattr(time, "monotonic", lambda: later)
    with pytest.raises(OpenworldError, match="timed out") if waiting else nullcontext():
        assert reader.fetch(1, 1, past_end=True) == []
