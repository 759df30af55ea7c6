"""A throw-away cluster of Apache Kafka's own brokers, on loopback.

`brokers` lets anyone do anything. `secure` has TLS, SCRAM and OAUTHBEARER, and checks ACLs.
"""

import base64
import os
import socket
import subprocess
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

from confluent_kafka import IsolationLevel, KafkaException, TopicPartition, admin

from tests.flows.kafka.broker import Broker

_JARS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "openworld/kafka"
_JAVA = [
    *("java", "-Xmx384m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"),  # quick to start, on two cores
    *("-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", f"{_JARS}/*"),
]
_SETTINGS = """
process.roles=broker,controller
node.id={node}
log.dirs={folder}/data-{node}
controller.quorum.voters={voters}
controller.listener.names=CONTROLLER
inter.broker.listener.name=OPEN
listeners=OPEN://{open},SECURE://{secure},CONTROLLER://{controller}
advertised.listeners=OPEN://{open},SECURE://{secure}
listener.security.protocol.map=OPEN:PLAINTEXT,SECURE:SASL_SSL,CONTROLLER:PLAINTEXT

ssl.keystore.type=PEM
ssl.keystore.location={folder}/key-and-certificate.pem
sasl.enabled.mechanisms=SCRAM-SHA-512,OAUTHBEARER
listener.name.secure.scram-sha-512.sasl.jaas.config=\
org.apache.kafka.common.security.scram.ScramLoginModule required;
listener.name.secure.oauthbearer.sasl.jaas.config=\
org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required \
unsecuredLoginStringClaim_sub="broker";
connections.max.reauth.ms=3600000
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS

default.replication.factor={copies}
min.insync.replicas={quorum}
offsets.topic.replication.factor={copies}
offsets.topic.num.partitions=1
transaction.state.log.replication.factor={copies}
transaction.state.log.min.isr={quorum}
transaction.state.log.num.partitions=1
group.initial.rebalance.delay.ms=0
broker.heartbeat.interval.ms=500
broker.session.timeout.ms=5000
log.retention.ms=-1
log.cleaner.backoff.ms=500
log.cleaner.dedupe.buffer.size=4000000
num.network.threads=1
num.io.threads=2
"""


class KafkaServer(Broker):
    """`kill` and `start` keep a broker's data and ports."""

    def __init__(self, folder, size=1):
        assert any(_JARS.glob("kafka_*.jar")), "Apache Kafka is not installed: run .ci/install-kafka"
        self._folder, self._nodes, self._processes = folder, range(size), {}
        with ExitStack() as held:
            ports = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(3 * size)]
            places = [f"127.0.0.1:{port.getsockname()[1]}" for port in ports]
        opened, secured, controllers = places[::3], places[1::3], places[2::3]
        super().__init__(",".join(opened))
        self.secure, self.certificate = ",".join(secured), _certificate(folder)
        self.admin = admin.AdminClient({"bootstrap.servers": self.brokers, "log_level": 0})
        cluster_id = base64.urlsafe_b64encode(uuid4().bytes).decode().rstrip("=")
        for node in self._nodes:
            settings = _SETTINGS.format(
                node=node,
                folder=folder,
                voters=",".join(f"{voter}@{place}" for voter, place in enumerate(controllers)),
                open=opened[node],
                secure=secured[node],
                controller=controllers[node],
                copies=size,
                quorum=size // 2 + 1,
            )
            (file := folder / f"{node}.properties").write_text(settings)
            self.tool("kafka.tools.StorageTool", "format", f"--cluster-id={cluster_id}", "--config", file)

    def start(self):
        """Start the brokers that are not running, and return once every partition has all its copies."""
        for node in set(self._nodes) - set(self._processes):
            with (self._folder / f"{node}.log").open("a") as log:
                command = [*_JAVA, "kafka.Kafka", self._folder / f"{node}.properties"]
                self._processes[node] = subprocess.Popen(command, stdout=log, stderr=log)
        self._wait_until(lambda found: len(found.brokers) == len(self._nodes))

    def kill(self, node):
        with self._processes.pop(node) as process:
            process.kill()

    def leader(self, topic, partition):
        return self.admin.list_topics(topic, timeout=30).topics[topic].partitions[partition].leader

    def create(self, name, partitions, **settings):
        config = {key.replace("_", "."): value for key, value in settings.items()}
        _done(self.admin.create_topics([admin.NewTopic(name, partitions, config=config)]))
        self._wait_until(lambda found: name in found.topics)

    def expire(self, topic, partition, *, before):
        _done(self.admin.delete_records([TopicPartition(topic, partition, before)]))

    def end(self, topic):
        """Return the offset in partition 0 before which every transaction has ended."""
        asked = {TopicPartition(topic, 0): admin.OffsetSpec.latest()}
        return _done(self.admin.list_offsets(asked, isolation_level=IsolationLevel.READ_COMMITTED)).offset

    def add_user(self, name, password):
        kind = admin.ScramCredentialInfo(admin.ScramMechanism.SCRAM_SHA_512, 4096)
        user = admin.UserScramCredentialUpsertion(name, kind, password.encode())
        _done(self.admin.alter_user_scram_credentials([user]))
        self._catch_up()

    def allow(self, user, operation, kind, name):
        _done(
            self.admin.create_acls(
                [admin.AclBinding(kind, name, "LITERAL", f"User:{user}", "*", operation, "ALLOW")]
            )
        )
        self._catch_up()

    def tool(self, *arguments):
        """Run one of Kafka's own commands, and return what it prints."""
        done = subprocess.run([*_JAVA, *arguments], capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def close(self):
        for node in list(self._processes):
            self.kill(node)

    def _catch_up(self):
        """A broker applies the controller's changes in order, so a new topic shows that it has them all."""
        self.topic(1)

    def _wait_until(self, condition):
        deadline = time.monotonic() + 180
        while True:
            try:
                found = self.admin.list_topics(timeout=1)
                partitions = [each for topic in found.topics.values() for each in topic.partitions.values()]
                whole = all(each.leader >= 0 and len(each.isrs) == len(self._nodes) for each in partitions)
                if whole and condition(found):
                    return
            except KafkaException:
                pass
            for node, process in self._processes.items():
                log = self._folder / f"{node}.log"
                assert process.poll() is None, log.read_text()[-3000:]
                assert time.monotonic() < deadline, log.read_text()[-3000:]
            time.sleep(0.1)


@contextmanager
def running_kafka(size=1):
    """Start that many brokers in a temporary folder, and remove them afterwards."""
    with TemporaryDirectory(prefix="kafka-") as folder, closing(KafkaServer(Path(folder), size)) as server:
        server.start()
        yield server


def _done(futures):
    [future] = futures.values()
    return future.result(60)


def _certificate(folder):
    request = "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=broker -keyout key.pem -out ca.pem"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*request.split(), *names], cwd=folder, check=True, capture_output=True)
    both = (folder / "key.pem").read_text() + (folder / "ca.pem").read_text()
    (folder / "key-and-certificate.pem").write_text(both)
    return folder / "ca.pem"
