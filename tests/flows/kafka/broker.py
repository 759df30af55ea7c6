"""A broker for tests: librdkafka's mock cluster, and what it shares with the integration tests' real one.

confluent-kafka does not wrap the mock's controls, so they are called through its own librdkafka.
"""

import ctypes
import time
from pathlib import Path
from uuid import uuid4

import confluent_kafka
from confluent_kafka import Consumer, KafkaError, Producer, TopicPartition

_EVERY_BROKER = -1


class Broker:
    """A subclass has `create`, `expire` and `close`."""

    def __init__(self, brokers):
        self.brokers = brokers

    def url(self, topic):
        return f"kafka://{self.brokers}/{topic}"

    def topic(self, partitions=4):
        name = f"test.{uuid4().hex[:12]}"
        self.create(name, partitions)
        return name

    def producer(self, **properties):
        own = {"bootstrap.servers": self.brokers, "enable.idempotence": True, "log_level": 0}
        return Producer(own | {name.replace("_", "."): value for name, value in properties.items()})

    def send(self, topic, values, partition=0, **options):
        """`partition` is a number, or a function of the value."""
        producer, errors = self.producer(message_max_bytes=3_000_000, batch_num_messages=100), []
        for value in values:
            place = partition(value) if callable(partition) else partition
            producer.produce(
                topic, value, partition=place, on_delivery=lambda e, _: errors.append(e), **options
            )
        assert producer.flush(60) == 0
        assert not any(errors)

    def messages(self, topic):
        """Return all that the topic holds, each partition in order."""
        consumer = self._consumer("tests")
        unread = set(consumer.list_topics(topic, timeout=30).topics[topic].partitions)
        consumer.assign([TopicPartition(topic, index, 0) for index in unread])
        found, deadline = [], time.monotonic() + 60
        while unread:
            assert time.monotonic() < deadline
            for message in consumer.consume(1000, 0.05):
                if error := message.error():
                    assert error.code() == KafkaError._PARTITION_EOF, error
                    unread.discard(message.partition())
                else:
                    found.append(message)
        consumer.close()
        return found

    def committed(self, topic, partitions, group="openworld"):
        consumer = self._consumer(group)
        found = consumer.committed([TopicPartition(topic, index) for index in range(partitions)], 30)
        consumer.close()
        return [max(place.offset, 0) for place in found]

    def _consumer(self, group):
        return Consumer(
            {
                "bootstrap.servers": self.brokers,
                "group.id": group,
                "enable.auto.commit": False,
                "enable.partition.eof": True,
                "auto.offset.reset": "error",
                "fetch.wait.max.ms": 20,
                "log_level": 0,
            }
        )


class MockBroker(Broker):
    """It serves on loopback, to other processes too. A partition keeps about 5 MiB."""

    def __init__(self):
        package = Path(confluent_kafka.__file__).parent
        found = [
            *package.parent.glob("confluent_kafka.libs/librdkafka*"),
            *package.glob(".dylibs/librdkafka*"),
        ]
        self._library = ctypes.CDLL(str(found[0]))
        conf = self._pointer("conf_new")
        self._library.rd_kafka_conf_set(conf, b"log_level", b"0", None, 0)
        self._handle = self._pointer("new", 0, conf, None, 0)
        self._cluster = self._pointer("mock_cluster_new", self._handle, 1)
        super().__init__(ctypes.string_at(self._pointer("mock_cluster_bootstraps", self._cluster)).decode())

    def create(self, name, partitions):
        self._control("topic_create", name.encode(), partitions, 1)

    def set_cluster_id(self, cluster_id):
        """Each mock makes up its id, and has no control for it. It is the first field of its struct."""
        assert ctypes.string_at(self._cluster).startswith(b"mockCluster")
        (ctypes.c_char * 32).from_address(self._cluster.value).value = cluster_id.encode()

    def grow(self, name, partitions):
        """The mock can only make a topic anew, so use it on an empty one."""
        self._control("topic_delete", name.encode())
        self.create(name, partitions)

    def down(self):
        self._control("broker_set_down", _EVERY_BROKER)

    def up(self):
        self._control("broker_set_up", _EVERY_BROKER)

    def delay(self, milliseconds):
        self._control("broker_set_rtt", _EVERY_BROKER, milliseconds)

    def expire(self, topic, partition, *, before):
        self._control("partition_delete_records", topic.encode(), partition, ctypes.c_int64(before))

    def refuse_topic(self, name):
        """The mock would create any topic that it is asked about."""
        self._library.rd_kafka_mock_topic_set_error(
            self._cluster, name.encode(), KafkaError.UNKNOWN_TOPIC_OR_PART
        )

    def refuse_next(self, request, *codes):
        """Answer the next requests of a kind with these errors."""
        key, errors = {"write": 0, "fetch": 1, "commit": 8}[request], (ctypes.c_int * len(codes))(*codes)
        self._library.rd_kafka_mock_push_request_errors_array(
            self._cluster, key, ctypes.c_size_t(len(codes)), errors
        )

    def close(self):
        self._library.rd_kafka_mock_cluster_destroy(self._cluster)
        self._library.rd_kafka_destroy(self._handle)

    def _control(self, name, *arguments):
        assert getattr(self._library, f"rd_kafka_mock_{name}")(self._cluster, *arguments) == 0

    def _pointer(self, name, *arguments):
        function = getattr(self._library, f"rd_kafka_{name}")
        function.restype = ctypes.c_void_p
        return ctypes.c_void_p(function(*arguments))
