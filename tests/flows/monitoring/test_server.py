import socket

import pytest

from openworld.flows.counters import Counters
from openworld.flows.monitoring import Monitor, Phase, parse_address
from openworld.schemas.config import Config, MetricsConfig
from openworld.schemas.errors import OpenworldError, UsageError
from tests.flows.monitoring.scraping import free_ports, get


def serving(port, phase=Phase.RUNNING):
    monitor = Monitor(Config(metrics=MetricsConfig(address=str(port))), Counters())
    monitor.phase = lambda: phase
    return monitor.serving()


@pytest.mark.parametrize(
    ("text", "address"),
    [
        ("9464", "127.0.0.1:9464"),
        (":9464", "127.0.0.1:9464"),
        ("0.0.0.0:9464", "0.0.0.0:9464"),
        (" localhost:80 ", "localhost:80"),
        ("[::]:9464", "[::]:9464"),
    ],
)
def test_an_address_is_on_loopback_unless_it_names_a_host(text, address):
    host, port = parse_address(text)
    assert f"{host}:{port}" == address


@pytest.mark.parametrize(
    "text", ["", "localhost", "http://localhost:1", "0", "65536", "::1:80", "a..b:1", "٩٤"]
)
def test_a_bad_address_is_refused_by_its_setting(text):
    with pytest.raises(UsageError, match=r"metrics\.address must be"):
        parse_address(text)


@pytest.mark.parametrize(
    ("phase", "health", "readiness"),
    [
        (Phase.STARTING, 200, 503),
        (Phase.RUNNING, 200, 200),
        (Phase.STOPPING, 200, 503),
        (Phase.STUCK, 503, 503),
    ],
)
def test_the_probes_follow_the_phase(phase, health, readiness):
    [port] = free_ports(1)
    with serving(port, phase):
        assert get(port, "/healthz") == (health, f"{phase}\n")
        assert get(port, "/readyz?verbose", "HEAD") == (readiness, "")
        assert get(port, "/")[0] == 404
    assert get(port, "/healthz")[0] is None


def test_a_head_request_for_metrics_gets_no_body():
    [port] = free_ports(1)
    with serving(port), socket.create_connection(("127.0.0.1", port)) as client:
        client.sendall(b"HEAD /metrics HTTP/1.0\r\n\r\n")
        head, _, body = client.makefile("rb").read().partition(b"\r\n\r\n")
    assert (head.split()[1], body) == (b"200", b"")


def test_a_silent_client_holds_up_no_probe_and_no_stop():
    [port] = free_ports(1)
    with (
        socket.socket() as silent,
        serving(port),
    ):
        silent.connect(("127.0.0.1", port))
        assert get(port, "/healthz")[0] == 200


def test_a_port_in_use_is_one_line():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = taken.getsockname()
        with (
            pytest.raises(
                OpenworldError, match=rf"metrics\.address 127.0.0.1:{address[1]}: Address already in use"
            ),
            serving(address[1]),
        ):
            pass
