import errno
import socket

import pytest

from openworld.flows.runtime.cluster import discovery
from openworld.schemas.errors import OpenworldError


@pytest.fixture
def stale_once(monkeypatch):
    """The first bind fails as it does while DNS still serves a replaced pod's address."""
    faults, bind = [OSError(errno.EADDRNOTAVAIL, "Cannot assign requested address")], socket.create_server

    def create_server(place, **options):
        if faults:
            raise faults.pop()
        return bind(("127.0.0.1", 0))

    monkeypatch.setattr(socket, "create_server", create_server)


@pytest.mark.usefixtures("stale_once")
def test_a_name_that_still_leads_elsewhere_is_tried_again():
    with discovery._listen("localhost:9", 30) as server:
        assert server.getsockname()[0] == "127.0.0.1"


@pytest.mark.usefixtures("stale_once")
def test_a_wrong_numeric_address_is_refused_at_once():
    with pytest.raises(OpenworldError, match="cannot listen on"):
        discovery._listen("127.0.0.1:9", 30)
