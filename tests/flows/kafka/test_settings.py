import logging
import tomllib

import pytest
from click.testing import CliRunner

from openworld.cli import main
from openworld.configuration import load_config
from openworld.flows.kafka.address import Address, source_addresses, split_list
from openworld.flows.kafka.clients import Clients
from openworld.schemas.config import KafkaConfig
from openworld.schemas.errors import OpenworldError, UsageError

SECRET = "hunter2-of-the-tests"


def test_an_address_may_name_several_brokers_even_in_a_variables_list():
    names = ["kafka://a:9092,[::1]:9093/my.topic", "events.jsonl", "KAFKA://b/t/"]
    assert split_list(":".join(names), ":") == names
    assert load_config(None, {"OPENWORLD_SINKS_GAPS": ", ".join(names)}).sinks.gaps == tuple(names)
    assert source_addresses(names) == [Address("a:9092,[::1]:9093", "my.topic"), Address("b", "t")]


@pytest.mark.parametrize(
    ("sources", "cause"),
    [
        (["kafka://broker:9092"], "names no topic"),
        (["kafka:///topic"], "HOST:PORT"),
        (["kafka://broker:99999/topic"], "HOST:PORT"),
        (["kafka://broker/a b"], "a topic's name"),
        ([f"kafka://me:{SECRET}@broker/topic"], "takes no credentials"),
        (["kafka://a/topic", "kafka://b/topic"], "two sources"),
    ],
)
def test_a_bad_address_is_refused_by_its_cause(sources, cause):
    with pytest.raises(UsageError, match=cause) as raised:
        source_addresses(sources)
    assert SECRET not in str(raised.value)


def test_properties_come_from_the_file_and_variables_and_config_hides_the_secret_ones(tmp_path):
    file = tmp_path / "config.toml"
    file.write_text('[kafka.properties]\n"sasl.username" = "me"\nlinger.ms = 5\ncheck.crcs = true\n')
    variables = {
        "OPENWORLD_KAFKA_PROPERTIES_SASL_PASSWORD": SECRET,
        "OPENWORLD_KAFKA_PROPERTIES_LINGER_MS": "9",
    }
    expected = {"sasl.username": "me", "linger.ms": "9", "check.crcs": "true", "sasl.password": SECRET}
    assert load_config(file, variables).kafka.properties == expected
    shown = CliRunner().invoke(main, ["config", "--config", file, "--state", tmp_path], env=variables).stdout
    assert tomllib.loads(shown)["kafka"]["properties"] == expected | {"sasl.password": "***"}


@pytest.mark.parametrize(
    ("properties", "cause"),
    [
        ({"sasl.pasword": SECRET}, 'No such configuration property: "sasl.pasword"'),
        ({"auto.offset.reset": "latest"}, "sets auto.offset.reset itself"),
        ({"sasl.oauthbearer.method": SECRET, "sasl.password": SECRET}, "sasl.oauthbearer.method"),
    ],
)
def test_a_bad_property_is_named_without_any_secret(broker, properties, cause):
    with pytest.raises(UsageError, match=cause) as raised:
        Clients(Address(broker.brokers, "topic"), KafkaConfig(properties=properties)).consumer()
    assert SECRET not in str(raised.value)


def test_sasl_settings_reach_the_broker_and_the_password_reaches_no_log(broker, tmp_path, caplog, capfd):
    (tmp_path / "password").write_text(f"{SECRET}\n")
    properties = {"security.protocol": "sasl_plaintext", "sasl.mechanism": "PLAIN", "sasl.username": "me"}
    config = KafkaConfig(
        timeout_seconds=1,
        properties=properties | {"debug": "all"},
        property_files={"sasl.password": str(tmp_path / "password")},
    )
    clients = Clients(Address(broker.brokers, "topic"), config)
    with (
        caplog.at_level(logging.DEBUG),
        pytest.raises(OpenworldError, match="SASL") as raised,
    ):  # the mock has none
        clients.find_topic(clients.producer())
    assert SECRET not in f"{raised.value}{caplog.text}{capfd.readouterr()}"
