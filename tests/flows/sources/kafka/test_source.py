import json
import signal
import time
from contextlib import closing

import pytest
from msgspec.structs import replace

from openworld.flows.counters import Counters
from openworld.flows.kafka.address import Address
from openworld.flows.kafka.clients import Clients
from openworld.flows.runtime.cluster.group import Job, ProcessGroup
from openworld.flows.runtime.kafka_topics import open_topics
from openworld.flows.runtime.runner import apply_commands, run
from openworld.flows.state.folder import Manifest
from openworld.flows.store import Store
from openworld.schemas.config import KafkaConfig, LimitsConfig, RecoveryConfig
from openworld.schemas.errors import OpenworldError
from tests.flows.kafka.broker import MockBroker
from tests.flows.traffic import PROJECTION, START, stored, traffic, write

IMPATIENT = replace(PROJECTION, kafka=KafkaConfig(timeout_seconds=1))
FROM_EARLIEST = replace(PROJECTION, kafka=KafkaConfig(lost_offset="earliest"))


def outcomes(numbers, **fields):
    return [json.dumps({"id": n, "text": "pay", "embedding": [1, 0], **fields}) for n in numbers]


def test_a_topic_gives_the_files_results_and_a_second_run_reads_only_what_is_new(broker, state, tmp_path):
    lines, topic = traffic(240), broker.topic(3)
    run([write(tmp_path / "log", lines)], state=tmp_path / "clean", config=PROJECTION)
    broker.send(topic, lines[:150], 1)
    run([broker.url(topic)], state=state, config=PROJECTION)
    broker.send(topic, lines[150:], 1)
    second = run([broker.url(topic)], state=state, config=PROJECTION)
    assert (second.accepted, second.rejected, second.skipped, second.repeated) == (89, 1, 150, 0)
    assert stored(state) == stored(tmp_path / "clean")
    assert broker.committed(topic, 3) == [0, 240, 0]


def test_files_triage_and_other_topics_leave_a_topics_offsets_alone(broker, state, tmp_path):
    first, second = broker.topic(2), broker.topic(1)
    broker.send(first, outcomes(range(5)), 1)
    broker.send(second, outcomes(range(5, 8)))
    log = write(tmp_path / "log", [outcomes([8])[0]])
    sources = [log, broker.url(first), broker.url(second)]
    assert [run([source], state=state, config=PROJECTION).accepted for source in sources] == [1, 5, 3]
    assert apply_commands(state, PROJECTION)
    again = run(sources, state=state, config=PROJECTION)
    assert (again.skipped, again.accepted, again.repeated) == (9, 0, 0)


def test_poison_a_tombstone_and_an_oversize_message_are_rejects_and_the_partition_moves_on(broker, state):
    topic, config = broker.topic(1), replace(PROJECTION, limits=LimitsConfig(record_bytes=2000))
    broker.send(topic, [b"\xff{poison", None, b"", *outcomes([1], text="x" * 3000), *outcomes([2])], key=b"k")
    summary = run([broker.url(topic)], state=state, config=config)
    assert (summary.accepted, summary.rejected) == (1, 4)
    rejects = sorted(summary.first_rejects, key=lambda reject: reject.position)
    assert [(reject.source, reject.position) for reject in rejects] == [
        (f"kafka:{topic}/0", n) for n in range(4)
    ]
    assert "tombstone" in rejects[1].cause
    assert "limits.record_bytes" in rejects[3].cause


def test_a_record_with_no_time_takes_its_messages(broker, state):
    topic = broker.topic(1)
    broker.send(topic, outcomes([1]), timestamp=START * 1000)
    run([broker.url(topic)], state=state, config=PROJECTION)
    assert stored(state)["contexts"][0]["clock"] == "2023-11-14T22:13:20Z"


def test_a_run_stops_at_the_end_that_it_found_at_its_start(broker, state):
    topic, late = broker.topic(1), outcomes(range(3, 9))
    broker.send(topic, outcomes(range(3)))

    def send_more(_progress):
        broker.send(topic, late)
        late.clear()

    assert run([broker.url(topic)], state=state, config=PROJECTION, on_progress=send_more).accepted == 3
    assert run([broker.url(topic)], state=state, config=PROJECTION).accepted == 6


def test_a_transactions_marker_does_not_hang_the_end(broker, state):
    topic, producer = broker.topic(1), broker.producer(transactional_id="tests")
    producer.init_transactions(30)
    producer.begin_transaction()
    for value in outcomes(range(3)):
        producer.produce(topic, value, partition=0)
    producer.commit_transaction(30)
    assert run([broker.url(topic)], state=state, config=PROJECTION).accepted == 3


def test_a_backlogs_partitions_stay_level_in_event_time(broker, state):
    topic, day = broker.topic(2), 86_400
    for partition, per_day in enumerate((2, 20)):  # read evenly, the first would run weeks ahead
        times = range(START, START + 40 * day, day // per_day)
        broker.send(topic, [outcomes([f"{partition}-{time}"], time=time)[0] for time in times], partition)
    run([broker.url(topic)], state=state, config=PROJECTION)
    (context,) = stored(state)["contexts"]
    assert (context["outcome_count"], context["late_count"]) == (880, 0)


def test_reading_pauses_until_a_slow_epoch_ends(broker, monkeypatch, tmp_path):
    monkeypatch.setattr("openworld.flows.sources.pacing._EPOCH_RECORDS", 300)
    topic, counters = broker.topic(1), Counters()
    broker.send(topic, outcomes(range(2000)))
    job = Job(tmp_path, PROJECTION, [Address(broker.brokers, topic)])
    with open_topics(job, Manifest(), ProcessGroup(), counters) as (sources, _, _):
        partition = sources[topic].build_part("step", "0", None)
        for _ in range(2):
            before, deadline = counters.records, time.monotonic() + 60
            while counters.records < before + 300:
                assert time.monotonic() < deadline
                partition.next_batch()
            assert not any(partition.next_batch() for _ in range(50))
            partition.snapshot()
    assert counters.lag == {(topic, 0): 2000 - counters.records}
    assert counters.records < 1200


def test_the_group_never_hears_of_an_offset_that_no_snapshot_covers(broker, state, monkeypatch):
    topic, write_updates, taken = broker.topic(1), Store.write, []
    broker.send(topic, outcomes(range(1200)))

    def crash_midway(store, updates, *rest):
        taken.extend(outcome for update in updates for outcome in update.outcomes)
        if len(taken) > 700:
            raise OpenworldError("crash")
        write_updates(store, updates, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(Store, "write", crash_midway)
        with pytest.raises(OpenworldError, match="crash"):
            run([broker.url(topic)], state=state, config=replace(PROJECTION, recovery=RecoveryConfig(1e-6)))
    (mirrored,) = broker.committed(topic, 1)
    resumed = run([broker.url(topic)], state=state, config=PROJECTION)
    assert 0 < mirrored <= resumed.skipped == 1200 - resumed.accepted < 1200


def test_an_expired_offset_is_an_error_until_a_setting_accepts_the_loss(broker, state, caplog):
    topic = broker.topic(1)
    sources = [broker.url(topic)]
    broker.send(topic, outcomes(range(2)))
    run(sources, state=state, config=PROJECTION)
    broker.send(topic, outcomes(range(2, 10)))
    broker.expire(topic, 0, before=7)
    with pytest.raises(
        OpenworldError, match=r"partition 0 of kafka.* offsets 2 to 6 expired.*kafka\.lost_offset"
    ):
        run(sources, state=state, config=PROJECTION)
    assert run(sources, state=state, config=FROM_EARLIEST).accepted == 3
    assert "offsets 2 to 6 expired" in caplog.text


def test_a_topic_of_the_same_name_in_another_cluster_is_not_taken_for_the_same(broker, state):
    topic = broker.topic(2)
    broker.send(topic, outcomes(range(2)))
    run([broker.url(topic)], state=state, config=PROJECTION)
    with closing(MockBroker()) as other:
        other.create(topic, 1)
        other.send(topic, outcomes(range(2, 7)))
        with pytest.raises(OpenworldError, match=r"another Kafka cluster|this state has read more"):
            run([other.url(topic)], state=state, config=PROJECTION)
        assert run([other.url(topic)], state=state, config=FROM_EARLIEST).accepted == 5
        assert run([other.url(topic)], state=state, config=PROJECTION).skipped


def test_an_unreachable_broker_is_one_line_at_the_start_and_later(broker, state, capfd):
    topic = broker.topic(1)
    broker.send(topic, outcomes([1]))
    for on_progress in (lambda progress: progress.records and broker.down(), None):
        with pytest.raises(OpenworldError, match=rf"^cannot reach {broker.url(topic)}: .*$"):
            run([broker.url(topic)], state=state, config=IMPATIENT, follow=True, on_progress=on_progress)
    assert capfd.readouterr().err == ""


def test_a_topic_that_does_not_exist_is_named(broker, state):
    broker.refuse_topic("missing")
    with pytest.raises(OpenworldError, match=r"/missing: .*Unknown topic"):
        run([broker.url("missing")], state=state, config=IMPATIENT)


def test_added_partitions_are_read_after_a_restart_of_the_flow(broker, state, monkeypatch):
    topic, describe, looks = broker.topic(2), Clients.describe, []
    broker.send(topic, outcomes(range(3)), 0)
    broker.send(topic, outcomes(range(3, 7)), 1)

    def smaller_at_first(*arguments):  # the mock cannot add a partition
        looks.append(describe(*arguments))
        return replace(looks[-1], partition_count=1) if len(looks) == 1 else looks[-1]

    def stop_when_all_is_counted(store, updates, *rest):
        write_updates(store, updates, *rest)
        if any(update.context and update.context.outcome_count == 7 for update in updates):
            signal.raise_signal(signal.SIGTERM)

    write_updates = Store.write
    monkeypatch.setattr(Clients, "describe", smaller_at_first)
    monkeypatch.setattr(Store, "write", stop_when_all_is_counted)
    summary = run([broker.url(topic)], state=state, config=IMPATIENT, follow=True)
    assert (summary.accepted, summary.skipped, summary.stopped) == (7, 0, True)
