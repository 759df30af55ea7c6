"""Asking a job's server, on loopback, as Prometheus and a kubelet do."""

import socket
from contextlib import ExitStack, closing
from http.client import HTTPConnection

from prometheus_client.parser import text_string_to_metric_families


def free_ports(count):
    with ExitStack() as stack:
        return [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)
        ]


def get(port, path, method="GET"):
    """Return the status and the body, or no status if nothing listens."""
    try:
        with closing(HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
            connection.request(method, path)
            answer = connection.getresponse()
            return answer.status, answer.read().decode()
    except ConnectionError:
        return None, ""


def samples(text):
    """Key each value by its name and then its labels' values."""
    families = text_string_to_metric_families(text)
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


def scrape(port):
    return samples(get(port, "/metrics")[1])
