import time

import pytest

from openworld.flows.kafka.address import Address
from openworld.flows.kafka.clients import Clients
from openworld.schemas.config import KafkaConfig
from openworld.schemas.errors import OpenworldError


def sign(region):
    """As Amazon's signer answers: the expiry is in milliseconds."""
    return f"{region}-{time.time():.0f}", int((time.time() + 900) * 1000)


def lifetime():
    return "token", 900


def broken():
    raise KeyError("no credentials")


def test_a_token_is_shared_for_half_its_life(monkeypatch):
    clock, seen = [0], []
    monkeypatch.setattr(time, "time", lambda: clock[0])
    config = KafkaConfig(token_provider=f"{__name__}:sign", properties={"sasl.oauthbearer.config": "north"})
    clients = Clients(Address("broker", "topic"), config)
    for clock[0] in (2_000_000_000, 2_000_000_400, 2_000_000_500):
        seen.append(clients._renew_token(None))
    assert seen == [*[("north-2000000000", 2_000_000_900)] * 2, ("north-2000000500", 2_000_001_400)]


@pytest.mark.parametrize(
    ("provider", "properties", "cause"),
    [
        ("no_such_module:token", {}, "cannot import no_such_module:token"),
        (f"{__name__}:broken", {}, "failed: KeyError: 'no credentials'"),
        (f"{__name__}:lifetime", {}, "must return a token and the future time"),
        (f"{__name__}:sign", {"security.protocol": "ssl"}, "needs SASL with OAUTHBEARER"),
        (f"{__name__}:sign", {"sasl.mechanisms": "PLAIN"}, "needs SASL with OAUTHBEARER"),
    ],
)
def test_a_provider_that_cannot_work_is_named_at_once(broker, provider, properties, cause):
    config = KafkaConfig(token_provider=provider, properties=properties)
    with pytest.raises(OpenworldError, match=f"^kafka.token_provider.*{cause}"):
        Clients(Address(broker.brokers, "topic"), config).consumer()
