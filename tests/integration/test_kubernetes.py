"""The manifests on a real API server, and its pods as real processes on Kafka and PostgreSQL."""

import copy
import json
import shutil
import subprocess
from contextlib import ExitStack, closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from urllib.parse import urlsplit

import httpx2
import pytest

from openworld.configuration import load_config
from openworld.flows.store import open_store
from openworld.schemas.config import StoreConfig
from openworld.schemas.gap import Status
from tests.flows.kafka.broker import MockBroker
from tests.flows.monitoring.scraping import free_ports
from tests.flows.traffic import traffic
from tests.integration.control_plane import MANIFESTS, control_plane, eventually, program, render
from tests.integration.pods import Pod, bake_model

EXAMPLE = MANIFESTS / "overlays" / "example"
OURS = "--selector=app.kubernetes.io/name=openworld"
LINES = traffic(900)
BROKEN = sum("broken" in line for line in LINES)


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("control-plane")) as kubectl:
        yield kubectl


def deploy(kubectl, overlay):
    """Take the runbook's steps, and return the pods that the StatefulSet's controller makes."""
    if kubectl.get("statefulsets")["items"]:
        kubectl("scale", "statefulset/openworld", "--replicas=0")
        kubectl("wait", "pods", OURS, "--for=delete", "--timeout=90s")
    kubectl("apply", "--kustomize", overlay, "--validate=strict", "--warnings-as-errors")
    replicas = kubectl.get("statefulset/openworld")["spec"]["replicas"]
    eventually(lambda: len(kubectl.get("pods", OURS)["items"]) == replicas, lambda: kubectl("get", "events"))
    return kubectl.get("pods", OURS)["items"]


def edited_example(folder, *replacements):
    shutil.copytree(MANIFESTS, folder)
    file = folder / "overlays/example/kustomization.yaml"
    for old, new in replacements:
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new))
    return file.parent


@pytest.fixture
def pods(kubectl):
    return deploy(kubectl, EXAMPLE)


def test_the_restricted_level_admits_the_pods_and_refuses_a_privileged_one(kubectl, pods):
    labels = kubectl.get("namespace/openworld")["metadata"]["labels"]
    assert labels["pod-security.kubernetes.io/enforce"] == "restricted"
    assert [pod["metadata"]["name"] for pod in pods] == ["openworld-0", "openworld-1"]  # neither is ready

    def create(**context):
        spec = copy.deepcopy(pods[0]["spec"])
        spec["containers"][0]["securityContext"] |= context
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "variant"}, "spec": spec}
        return kubectl.attempt("create", "--dry-run=server", "--filename=-", document=pod)

    assert create().returncode == 0
    # The baseline level would refuse the first too. Only the restricted one refuses the second.
    for context in ({"privileged": True, "allowPrivilegeEscalation": True}, {"runAsUser": 0}):
        refused = create(**context)
        assert refused.returncode == 1
        assert 'violates PodSecurity "restricted' in refused.stderr


def test_the_service_the_policy_and_the_budget_cover_the_pods_that_the_peers_name(kubectl, pods):
    service = kubectl.get("service/openworld")["spec"]
    policy = kubectl.get("networkpolicy/openworld")["spec"]
    container = pods[0]["spec"]["containers"][0]
    variables = kubectl.get("configmap", container["envFrom"][0]["configMapRef"]["name"])["data"]
    [port] = [port["containerPort"] for port in container["ports"] if port["name"] == "peers"]

    names = [f"{pod['spec']['hostname']}.{pod['spec']['subdomain']}:{port}" for pod in pods]
    assert variables["OPENWORLD_CLUSTER_PEERS"].split(",") == names
    assert (service["clusterIP"], service["publishNotReadyAddresses"]) == ("None", True)
    for pod in pods:
        assert service["selector"].items() <= pod["metadata"]["labels"].items()
    peers = {"matchLabels": service["selector"]}
    assert policy["podSelector"] == peers
    to_peers = [rule for rule in policy["ingress"] if port in [each["port"] for each in rule["ports"]]]
    assert [rule["from"] for rule in to_peers] == [[{"podSelector": peers}]]
    assert container["securityContext"]["readOnlyRootFilesystem"]
    assert len(kubectl.get("persistentvolumeclaims")["items"]) == 2
    eventually(lambda: kubectl.get("poddisruptionbudget/openworld")["status"]["expectedPods"] == 2)


@pytest.mark.usefixtures("pods")
def test_the_server_s_pod_is_admitted_and_takes_outcomes_under_its_service_s_name(
    kubectl, postgres_url, tmp_path
):
    template = kubectl.get("deployment/openworld-web")["spec"]["template"]
    pod = {"apiVersion": "v1", "kind": "Pod", **template}
    pod["metadata"]["name"] = "web"
    assert kubectl.attempt("create", "--dry-run=server", "--filename=-", document=pod).returncode == 0
    labels = template["metadata"]["labels"]
    assert kubectl.get("service/openworld-web")["spec"]["selector"] == labels
    assert kubectl.get("networkpolicy/openworld-web")["spec"]["podSelector"]["matchLabels"] == labels
    assert (
        kubectl.get("service/openworld")["spec"]["selector"] != labels
    )  # so it cannot reach the peers' port

    url, [port] = urlsplit(postgres_url), free_ports(1)
    tokens = {f"{right}-token": f"{right}-0123456789abcdef" for right in ("read", "intake", "triage")}
    database = f"{url.username}@{url.hostname}:{url.port}{url.path}"
    web = Pod(
        pod,
        tmp_path,
        config_maps={each["metadata"]["name"]: each["data"] for each in kubectl.get("configmaps")["items"]},
        secrets={"openworld": {"postgres-password": url.password}, "openworld-web": tokens},
        places={"openworld@postgres.data:5432/openworld": database},
        metrics_port=port,
    )
    try:
        until_ready([web])
        for token, status in (("intake-token", 202), ("read-token", 403)):
            headers = {"Host": "openworld-web.openworld", "Authorization": f"Bearer {tokens[token]}"}
            address = f"http://127.0.0.1:{port}/api/outcomes"
            answer = httpx2.post(address, content=LINES[0], headers=headers, trust_env=False)
            assert answer.status_code == status
        stop([web], signalled=[web])
    finally:
        web.process.kill()


def test_the_sasl_component_gives_settings_that_the_job_knows(tmp_path):
    overlay = edited_example(tmp_path / "k8s", ("# components:\n#  ", "components:\n "))
    [variables] = [each["data"] for each in render(overlay) if "SOURCE" in each.get("data", {})]
    kafka = load_config(MANIFESTS / "base" / "openworld.toml", variables).kafka
    assert kafka.properties["security.protocol"] == "SASL_SSL"
    assert kafka.property_files["sasl.password"] == "/etc/openworld/secrets/kafka-password"


def test_each_alert_fires_on_its_trouble_and_none_on_a_healthy_job():
    for words in (["check", "rules", "alerts.yaml"], ["test", "rules", "alerts.test.yaml"]):
        command = [program("promtool"), *words]
        done = subprocess.run(command, cwd=MANIFESTS / "prometheus", capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


class Slack(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.messages.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
        self.send_response(200)
        self.end_headers()


class Site:
    """What the example overlay expects to find around it."""

    def __init__(self, stack, kubectl, folder, postgres_url):
        self._stack, self._kubectl, self._folder, self._postgres_url = stack, kubectl, folder, postgres_url
        self.broker = stack.enter_context(closing(MockBroker()))
        for topic in ("outcomes", "openworld-gaps", "openworld-feedback", "openworld-rejects"):
            self.broker.create(topic, 4)
        self.slack = stack.enter_context(HTTPServer(("127.0.0.1", 0), Slack))
        self.slack.messages = []
        Thread(target=self.slack.serve_forever, daemon=True).start()
        stack.callback(self.slack.shutdown)

        url, ports = urlsplit(postgres_url), free_ports(4)
        self.secret = {
            "postgres-password": url.password,
            "slack-url": f"http://127.0.0.1:{self.slack.server_port}/a-secret-path",
        }
        self._metrics_ports = ports[2:]
        self._places = bake_model(folder / "model") | {
            "kafka.data:9092": self.broker.brokers,
            "openworld@postgres.data:5432/openworld": f"{url.username}@{url.hostname}:{url.port}{url.path}",
            **{f"openworld-{index}.openworld:2101": f"127.0.0.1:{ports[index]}" for index in (0, 1)},
        }

    def start(self, pod):
        index = int(pod["metadata"]["labels"]["apps.kubernetes.io/pod-index"])
        maps = {each["metadata"]["name"]: each["data"] for each in self._kubectl.get("configmaps")["items"]}
        started = Pod(
            pod,
            self._folder / pod["metadata"]["name"],
            config_maps=maps,
            secrets={"openworld": self.secret},
            places=self._places,
            metrics_port=self._metrics_ports[index],
        )
        self._stack.callback(started.process.wait)
        self._stack.callback(started.process.kill)
        return started

    def send(self, lines):
        self.broker.send("outcomes", lines, partition=lambda line: len(line) % 4)

    def read(self):
        store = self._stack.enter_context(
            closing(open_store(StoreConfig(url=self._postgres_url), self._folder, create=False))
        )
        return self._stack.enter_context(store.reading())


@pytest.fixture
def site(kubectl, tmp_path, postgres_url):
    with ExitStack() as stack:
        yield Site(stack, kubectl, tmp_path, postgres_url)


def until(running, check):
    """Wait for `check`, with every liveness probe passing meanwhile."""

    def alive_and_done():
        assert all(pod.probe("liveness") in (200, None) for pod in running)
        return check()

    eventually(alive_and_done, lambda: "\n".join(f"{pod.log()}{pod.metrics()}" for pod in running), 60)


def until_ready(running):
    until(running, lambda: all(pod.probe("readiness") == 200 for pod in running))


def total(running, name, *labels):
    found = [pod.metrics().items() for pod in running]
    return sum(value for each in found for key, value in each if key[: 1 + len(labels)] == (name, *labels))


def stop(running, signalled):
    for pod in signalled:
        pod.process.terminate()
    assert [pod.process.wait(60) for pod in running] == [0] * len(running), [pod.log() for pod in running]


def test_the_pods_count_each_outcome_once_through_an_eviction_and_a_scale_down(kubectl, pods, site, tmp_path):
    early, late = LINES[:700], LINES[700:]
    broken = sum("broken" in line for line in early)
    site.send(early)

    # A pod that waits for its peer is alive, and not ready.
    first = site.start(pods[0])
    until([first], lambda: first.probe("startup") == 200)
    assert (first.probe("liveness"), first.probe("readiness")) == (200, 503)
    running = [first, site.start(pods[1])]
    until_ready(running)
    until(running, lambda: total(running, "openworld_outcomes_total") == len(early) - broken)
    until(running, lambda: total(running, "openworld_rejects_total") == broken)
    until(running, lambda: total(running, "openworld_counted_outcomes") == len(early) - broken)
    assert total(running, "openworld_gaps", "confirmed") >= 2
    lags = sorted(key[1:] for pod in running for key in pod.metrics() if key[0].endswith("lag_messages"))
    assert lags == [(str(partition), "outcomes") for partition in range(4)]
    assert total(running, "openworld_kafka_lag_messages") == 0
    for name in ("openworld_embedded_texts_total", "openworld_state_bytes"):
        assert all(total([pod], name) > 0 for pod in running)
    until(running, lambda: site.slack.messages)
    assert not list(tmp_path.rglob("deviceid"))  # ONNX Runtime's telemetry

    # One pod is evicted, and both end cleanly.
    stop(running, signalled=running[1:])
    for pod in running:
        lines = [json.loads(line) for line in pod.log().splitlines()]
        assert {line["level"] for line in lines} == {"info"}
        assert not any(value in pod.log() for value in site.secret.values())

    # Dropping a replica that still holds state is refused.
    smaller = edited_example(tmp_path / "one", ("count: 2", "count: 1"), (",openworld-1.openworld:2101", ""))
    [alone] = [site.start(pod) for pod in deploy(kubectl, smaller)]
    assert alone.process.wait(60) == 2
    assert "spread over 2 processes" in alone.log()

    # The runbook's two steps down to one process, which keeps none of the second's volume.
    keepers = "      - OPENWORLD_CLUSTER_KEEPERS=1\n      - SOURCE="
    running = [
        site.start(pod)
        for pod in deploy(kubectl, edited_example(tmp_path / "keepers", ("      - SOURCE=", keepers)))
    ]
    until_ready(running)
    stop(running, signalled=running)
    shutil.rmtree(tmp_path / "openworld-1")
    site.send(late)
    running = [site.start(pod) for pod in deploy(kubectl, smaller)]
    until(running, lambda: total(running, "openworld_counted_outcomes") == len(LINES) - BROKEN)
    assert total(running, "openworld_outcomes_total") == len(late) - (BROKEN - broken)
    assert total(running, "openworld_repeats_total") == 0
    stop(running, signalled=running)

    reader = site.read()
    ids = sorted(json.loads(line)["id"] for line in LINES if "broken" not in line)
    assert sorted(outcome.id for outcome in reader.outcomes()) == ids
    assert reader.reject_count() == len(site.broker.messages("openworld-rejects")) == BROKEN
    confirmed = reader.gaps(Status.CONFIRMED)
    for word in ("invoice", "contract"):
        assert any(word in json.dumps([gap.title, str(gap.examples)]) for gap in confirmed)
    events = [json.loads(message.value()) for message in site.broker.messages("openworld-gaps")]
    assert {gap.id for gap in confirmed} <= {event["gap_id"] for event in events}
