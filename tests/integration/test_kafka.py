"""Reading and writing on Apache Kafka's own broker."""

import logging
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from uuid import uuid4

import pytest
from confluent_kafka import Consumer
from confluent_kafka.admin import NewPartitions
from msgspec.structs import replace

from openworld.flows.kafka.address import Address
from openworld.flows.kafka.clients import Clients
from openworld.flows.runtime.runner import run
from openworld.flows.sources.kafka.reader import PartitionReader, close_all
from openworld.flows.sources.kafka.values import ValueParser
from openworld.schemas.config import KafkaConfig, SinksConfig
from openworld.schemas.errors import OpenworldError
from tests.flows.sinks import test_kafka as sink_tests
from tests.flows.sources.kafka import test_source as source_tests
from tests.flows.sources.kafka.test_source import outcomes
from tests.flows.traffic import PROJECTION, stored, write
from tests.integration import tokens
from tests.integration.clusters import Cluster, finish, wait_until

PASSWORD = "hunter2-of-the-broker"


@pytest.fixture
def broker(kafka_server):
    return kafka_server


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


# `make test` runs these on the mock.
for module, names in {
    source_tests: (
        "test_a_topic_gives_the_files_results_and_a_second_run_reads_only_what_is_new",
        "test_files_triage_and_other_topics_leave_a_topics_offsets_alone",
        "test_poison_a_tombstone_and_an_oversize_message_are_rejects_and_the_partition_moves_on",
        "test_a_record_with_no_time_takes_its_messages",
        "test_a_run_stops_at_the_end_that_it_found_at_its_start",
        "test_a_backlogs_partitions_stay_level_in_event_time",
        "test_the_group_never_hears_of_an_offset_that_no_snapshot_covers",
        "test_an_expired_offset_is_an_error_until_a_setting_accepts_the_loss",
    ),
    sink_tests: (
        "test_events_go_out_keyed_by_context_and_in_order_and_rejects_go_to_their_own_topic",
        "test_a_record_whose_event_would_be_too_large_does_not_stop_the_job",
    ),
}.items():
    globals().update({name: getattr(module, name) for name in names})


def settings(sinks=(), **kafka):
    return replace(PROJECTION, kafka=KafkaConfig(**kafka), sinks=SinksConfig(novelty=tuple(sinks)))


def counted(state):
    return sorted(int(outcome["id"]) for outcome in stored(state)["outcomes"])


class User:
    """One who may read a topic of three outcomes, write to another, and do nothing else."""

    def __init__(self, broker):
        self.broker, self.name = broker, uuid4().hex
        self.topic, self.events = broker.topic(1), broker.topic(1)
        self.source, self.sink = (f"kafka://{broker.secure}/{name}" for name in (self.topic, self.events))
        broker.send(self.topic, outcomes(range(3)))
        broker.allow(self.name, "READ", "GROUP", self.name)
        broker.allow(self.name, "READ", "TOPIC", self.topic)
        broker.allow(self.name, "WRITE", "TOPIC", self.events)
        broker.add_user(self.name, PASSWORD)

    def settings(self, sinks=(), changes=(), **kafka):
        properties = {
            "security.protocol": "sasl_ssl",
            "ssl.ca.location": str(self.broker.certificate),
            "sasl.mechanism": "SCRAM-SHA-512",
            "sasl.username": self.name,
            "sasl.password": PASSWORD,
        }
        return settings(sinks, **{"group": self.name, "properties": properties | dict(changes), **kafka})


@pytest.fixture(scope="module")
def user(kafka_server):
    return User(kafka_server)


def test_sasl_with_tls_needs_only_the_documented_rights(broker, user, state, caplog):
    with caplog.at_level(logging.DEBUG):
        assert run([user.source], state=state, config=user.settings([user.sink])).accepted == 3
    assert broker.messages(user.events)
    assert broker.committed(user.topic, 1, user.name) == [3]
    assert PASSWORD not in caplog.text


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"sasl.password": f"not-{PASSWORD}"}, "invalid credentials"),
        ({"ssl.ca.location": "probe"}, "certificate verify failed"),
    ],
)
def test_a_failed_login_is_named(user, state, changes, cause):
    with pytest.raises(OpenworldError, match=f"^cannot reach .*{cause}") as raised:
        run([user.source], state=state, config=user.settings(changes=changes, timeout_seconds=3))
    assert PASSWORD not in str(raised.value)


def test_a_denied_topic_is_named_whether_it_is_hidden_or_only_closed(broker, user, state):
    hidden, denied = f"kafka://{broker.secure}/{broker.topic(1)}", "Topic authorization failed.*ACLs"
    with pytest.raises(OpenworldError, match=f"^cannot reach {hidden}: .*{denied}"):
        run([hidden], state=state, config=user.settings())
    with pytest.raises(OpenworldError, match=f"^cannot write to {user.source}: .*{denied}"):
        run([user.source], state=state, config=user.settings([user.source]))
    broker.send(user.events, outcomes([9]))
    with pytest.raises(OpenworldError, match=f"^cannot read partition 0 of {user.sink}: .*{denied}"):
        run([user.sink], state=state, config=user.settings())


def test_a_denied_group_is_a_warning(user, state, caplog):
    assert run([user.source], state=state, config=user.settings(group="denied")).accepted == 3
    assert caplog.text.count("cannot commit to the group denied") == 1
    assert "Allow this user to read that group" in caplog.text


def test_a_denial_that_comes_after_the_last_message_is_explained_too(user, caplog):
    config = user.settings(group="denied")
    clients = Clients(Address(*user.source.removeprefix("kafka://").split("/")), config.kafka)
    reader = PartitionReader(clients, 0, config, ValueParser(clients, config, None))
    reader.mirror(1)
    close_all([reader])
    assert "Allow this user to read that group" in caplog.text


def test_a_group_that_others_consume_in_is_a_warning(broker, state, caplog):
    broker.send(topic := broker.topic(1), outcomes(range(3)))
    with closing(Consumer({"bootstrap.servers": broker.brokers, "group.id": "taken"})) as other:
        other.subscribe([topic])
        wait_until(lambda: other.poll(0) or other.assignment())
        assert run([broker.url(topic)], state=state, config=settings(group="taken")).accepted == 3
    assert "Other consumers are using that group" in caplog.text


def test_a_job_outlives_the_token_that_it_began_with(broker, user, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    topic, issued = broker.topic(1), tmp_path / "issued"
    broker.allow(user.name, "READ", "TOPIC", topic)
    broker.send(topic, outcomes([0]))
    with closing(Cluster(tmp_path)) as machine:
        job = machine.start(
            *("run", f"kafka://{broker.secure}/{topic}", "--follow"),
            kafka_group=user.name,
            kafka_token_provider=f"{tokens.__name__}:short_lived",
            kafka_properties_sasl_oauthbearer_config=f"{user.name} {issued}",
            kafka_properties_ssl_ca_location=broker.certificate,
        )
        wait_until(lambda: machine.outcome_count() == 1, [job])
        tokens.wait_for_expiry(issued)
        broker.send(topic, outcomes([1]))
        wait_until(lambda: machine.outcome_count() == 2, [job])
        job.terminate()
        finish(job)


def test_a_mistyped_topic_is_not_created_by_a_broker_that_would(broker, state, tmp_path):
    log, missing = write(tmp_path / "log", outcomes([1])), broker.url("mistyped")
    for source, sinks in ((log, [missing]), (missing, [])):
        with pytest.raises(OpenworldError, match=r"/mistyped: .*Unknown topic.*create it"):
            run([source], state=state, config=settings(sinks, timeout_seconds=1))
    broker.send("made-on-demand", outcomes([1]))
    assert {"mistyped", "made-on-demand"} & {*broker.admin.list_topics(timeout=30).topics} == {
        "made-on-demand"
    }


def test_only_committed_transactions_count_and_an_open_one_waits(broker, state):
    topic, producer = broker.topic(1), broker.producer(transactional_id="tests")
    producer.init_transactions(60)

    def begin(*numbers):
        producer.begin_transaction()
        for value in outcomes(numbers):
            producer.produce(topic, value, partition=0)
        assert producer.flush(30) == 0

    def read():
        assert not run([broker.url(topic)], state=state, config=PROJECTION).rejected
        return counted(state)

    for numbers, end in (((1, 2), "abort"), ((3, 4), "commit"), ((5,), "abort")):
        begin(*numbers)
        getattr(producer, f"{end}_transaction")(30)
    begin(6)
    assert read() == [3, 4]
    producer.commit_transaction(30)
    begin(7)
    producer.abort_transaction(30)
    wait_until(lambda: broker.end(topic) == 12)  # seven records and five markers
    assert read() == [3, 4, 6]
    assert broker.committed(topic, 1) == [12]


def test_a_run_resumes_from_an_offset_that_compaction_has_removed(broker, state):
    broker.create("compacted", 1, cleanup_policy="compact", segment_ms="1", min_cleanable_dirty_ratio="0")
    sources = [broker.url("compacted")]
    broker.send("compacted", outcomes([0]), key="kept")
    run(sources, state=state, config=PROJECTION)
    broker.send("compacted", outcomes(range(1, 6)), key="replaced")
    broker.send("compacted", outcomes([6]), key="last")  # closes the segment
    wait_until(lambda: [message.offset() for message in broker.messages("compacted")] == [0, 5, 6])
    run(sources, state=state, config=PROJECTION)
    assert counted(state) == [0, 5, 6]


def test_a_following_job_reads_added_partitions(broker, state):
    broker.send(topic := broker.topic(1), outcomes([0]))

    def add_partition():
        broker.admin.create_partitions([NewPartitions(topic, 2)])[topic].result(30)
        wait_until(lambda: len(broker.admin.list_topics(topic, timeout=30).topics[topic].partitions) == 2)
        broker.send(topic, outcomes([1, 2]), 1)

    def grow_then_stop(progress):
        if progress.records == 1 and not adding:
            adding.append(threads.submit(add_partition))
            adding[0].add_done_callback(lambda done: done.exception() and signal.raise_signal(signal.SIGTERM))
        elif progress.records > 1:
            signal.raise_signal(signal.SIGTERM)

    adding, config = [], settings(timeout_seconds=6)
    with ThreadPoolExecutor() as threads:
        run([broker.url(topic)], state=state, config=config, follow=True, on_progress=grow_then_stop)
    adding[0].result()
    assert counted(state) == [0, 1, 2]


def test_kafkas_own_tool_shows_the_messages_that_the_job_has_not_read(broker, state):
    topic, config = broker.topic(2), settings(group="lagging")
    broker.send(topic, outcomes(range(5)), 0)
    run([broker.url(topic)], state=state, config=config)
    broker.send(topic, outcomes(range(5, 12)), 0)
    broker.send(topic, outcomes(range(12, 15)), 1)
    table = broker.tool(
        "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand",
        *("--bootstrap-server", broker.brokers, "--describe", "--group", "lagging", "--timeout", "60000"),
    )
    rows = sorted(line.split()[2:6] for line in table.splitlines() if topic in line)
    assert rows == [["0", "5", "12", "7"], ["1", "0", "3", "3"]]  # partition, offset, end and lag
