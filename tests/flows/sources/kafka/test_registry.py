"""Messages from a schema registry's serializers. Their bytes are spelt out, as the encodings specify."""

import json
import logging
import socket
import struct
from contextlib import closing

import pytest
from confluent_kafka import Message
from msgspec.structs import replace

from openworld.flows.kafka.address import Address
from openworld.flows.kafka.clients import Clients
from openworld.flows.runtime.public_settings import public_settings
from openworld.flows.runtime.runner import run
from openworld.flows.sources.kafka.values import ValueParser
from openworld.operators.join.forgotten import users_named
from openworld.schemas.config import KafkaConfig, LimitsConfig
from openworld.schemas.errors import OpenworldError, UsageError
from openworld.schemas.outcome import Origin
from tests.flows.sources.kafka.registry import LOGIN, MockRegistry
from tests.flows.traffic import PROJECTION, START

JSON = json.dumps({"text": "pay", "success": False, "time": START, "context": {"tenant": "north"}}).encode()
AVRO = b"\x06pay" + b"\x02\x00" + b"\x80\xa0\xab\xfe\xf9\x62" + b"\x0anorth" + b"\x00"
PROTOBUF = b"\x0a\x03pay" + b"\x1a\x06\x08\x80\xe2\xcf\xaa\x06" + b"\x22\x07\x0a\x05north"
FIRST_TYPE, SECOND_TYPES_FIRST = b"\x00", b"\x04\x02\x00"
FIELDS = """
    field { name: "text" number: 1 type: TYPE_STRING }
    field { name: "success" number: 2 type: TYPE_BOOL }
    field { name: "time" number: 3 type_name: ".google.protobuf.Timestamp" }
    field { name: "context" number: 4 type_name: ".Place" }
    field { name: "embedding" number: 5 type: TYPE_FLOAT label: LABEL_REPEATED }
    field { name: "response" number: 6 type: TYPE_STRING }
"""


def record(name, **fields):
    listed = [{"name": field, "type": kind} for field, kind in fields.items()]
    return json.dumps({"type": "record", "name": name, "fields": listed})


@pytest.fixture
def registry():
    with closing(MockRegistry()) as registry:
        yield registry


@pytest.fixture
def avro(registry):
    schema = record(
        "Outcome",
        text="string",
        success=["null", "boolean"],
        time={"type": "long", "logicalType": "timestamp-millis"},
        context="Place",
        embedding={"type": "array", "items": "float"},
    )
    return registry.add(schema, references={"Place": registry.add(record("Place", tenant="string"))})


@pytest.fixture
def protobuf(registry):
    place = 'message_type { name: "Place" field { name: "tenant" number: 1 type: TYPE_STRING } }'
    return registry.add_protobuf(
        f"""dependency: ["place.proto", "google/protobuf/timestamp.proto", "confluent/meta.proto"]
        message_type {{ name: "Other" field {{ name: "text" number: 9 type: TYPE_STRING }}
                        field {{ name: "time" number: 10 type: TYPE_INT64 }} }}
        message_type {{ name: "Agent" nested_type {{ name: "Outcome" {FIELDS} }} }}""",
        {"place.proto": registry.add_protobuf(place)},
    )


def settings(properties):
    kafka = KafkaConfig(timeout_seconds=1, properties=properties)
    return replace(PROJECTION, kafka=kafka, limits=LimitsConfig(record_bytes=10_000))


def read(value, properties, headers=None):
    config = settings(properties)
    with closing(ValueParser(Clients(Address("broker", "topic"), config.kafka), config, None)) as parser:
        message = Message(value=value, headers=headers)
        [found] = parser.parse(message, Origin("topic", 0), sent=START + 1, now=START + 2)
    return found


def test_every_encoding_gives_the_outcome_that_plain_json_gives(registry, avro, protobuf):
    plain = replace(read(JSON, {}), id="")
    assert (plain.text, plain.success, plain.time) == ("pay", False, START)
    for framing, value in [
        (registry.add("{}", "JSON"), JSON),
        (avro, AVRO),
        (protobuf + SECOND_TYPES_FIRST, PROTOBUF),
    ]:
        assert replace(read(framing + value, registry.properties), id="") == plain
        headers = [("__value_schema_id", b"\1" + framing[:5].rjust(16, b"\0") + framing[5:])]
        assert replace(read(value, registry.properties, headers), id="") == plain


def test_a_protobuf_time_that_was_not_set_is_the_messages(registry, protobuf):
    assert read(protobuf + FIRST_TYPE + b"\x4a\x03pay", registry.properties).time == START + 1


def test_protobuf_ids_that_were_not_set_are_absent_and_not_all_zero(registry):
    framing = registry.add_protobuf(
        """message_type { name: "Outcome"
            field { name: "text" number: 1 type: TYPE_STRING }
            field { name: "id" number: 2 type: TYPE_INT64 }
            field { name: "session_id" number: 3 type: TYPE_INT64 }
            field { name: "user_id" number: 4 type: TYPE_INT32 } }"""
    )
    pay, ask, numbered = (
        read(framing + FIRST_TYPE + body, registry.properties)
        for body in (b"\x0a\x03pay", b"\x0a\x03ask", b"\x0a\x03pay\x10\x05\x18\x06\x20\x07")
    )
    assert pay.id != ask.id
    assert (pay.session_id, pay.user_id) == (None, None)
    assert (numbered.id, numbered.session_id, numbered.user_id) == ("5", "6", "7")


def nested(number, content):
    return bytes([number << 3 | 2, len(content)]) + content


@pytest.mark.parametrize("default", ["ERROR_UNSPECIFIED", "OK"])
def test_a_protobuf_error_that_was_not_sent_is_absent(registry, default):
    error = 'field { name: "error" number: 2 type_name: ".Error" }'
    framing = registry.add_protobuf(
        f"""enum_type {{ name: "Error" value {{ name: "{default}" number: 0 }}
            value {{ name: "SLOW" number: 1 }} }}
        message_type {{ name: "Outcome" {error} field {{ name: "text" number: 1 type: TYPE_STRING }}
            field {{ name: "steps" number: 3 type_name: ".Step" label: LABEL_REPEATED }} }}
        message_type {{ name: "Step" {error} field {{ name: "tool" number: 1 type: TYPE_STRING }} }}"""
    )
    body = framing + FIRST_TYPE + nested(1, b"pay") + nested(3, nested(1, b"bank"))
    healthy, slow = (read(body + end, registry.properties) for end in (b"", b"\x10\x01"))
    assert (healthy.error, healthy.steps[0].error, slow.error) == (None, None, "SLOW")


NAN = nested(1, nested(1, b"loss") + nested(2, b"\x11" + struct.pack("<d", float("nan"))))


@pytest.mark.parametrize(
    ("file", "kind", "value"),
    [
        (
            "google/protobuf/any",
            "google.protobuf.Any",
            nested(1, b"example/Foreign") + nested(2, b"\x08\x01"),
        ),
        ("google/protobuf/struct", "google.protobuf.Struct", NAN),
        ("google/protobuf/timestamp", "google.protobuf.Timestamp", b"\x08" + b"\xff" * 8 + b"\x7f"),
        ("confluent/type/decimal", "confluent.type.Decimal", nested(1, b"\x04\xd2") + b"\x18\x02"),
        ("confluent/types/decimal", "confluent.type.Decimal", nested(1, b"\x04\xd2") + b"\x18\x02"),
    ],
)
def test_a_protobuf_field_that_is_never_used_rejects_nothing(registry, file, kind, value):
    framing = registry.add_protobuf(
        f"""dependency: "{file}.proto" message_type {{ name: "Outcome"
            field {{ name: "text" number: 1 type: TYPE_STRING }}
            field {{ name: "extra" number: 2 type_name: ".{kind}" }} }}"""
    )
    assert (
        read(framing + FIRST_TYPE + nested(1, b"pay") + nested(2, value), registry.properties).text == "pay"
    )


def test_a_struct_keeps_its_other_values_beside_one_that_is_not_a_number(registry):
    framing = registry.add_protobuf(
        """dependency: "google/protobuf/struct.proto" message_type { name: "Outcome"
            field { name: "text" number: 1 type: TYPE_STRING }
            field { name: "attributes" number: 2 type_name: ".google.protobuf.Struct" } }"""
    )
    model = nested(1, nested(1, b"model") + nested(2, nested(3, b"small")))
    found = read(framing + FIRST_TYPE + nested(1, b"pay") + nested(2, NAN + model), registry.properties)
    assert found.attributes == {"model": "small"}


@pytest.mark.parametrize("logical", ["timestamp-millis", "timestamp-micros", "time-micros"])
def test_avro_with_the_largest_time_and_a_hyphen_in_its_namespace_is_read(registry, logical):
    place = registry.add(record("my-team.Place", tenant="string"))
    expires = ["null", {"type": "long", "logicalType": logical}]
    schema = json.loads(record("Outcome", expires=expires, text="string", context="Place"))
    framing = registry.add(json.dumps(schema | {"namespace": "my-team"}), references={"Place": place})
    found = read(framing + b"\x02\xfe" + b"\xff" * 8 + b"\x01" + b"\x06pay\x0anorth", registry.properties)
    assert (found.text, found.context) == ("pay", {"tenant": "north"})


def test_an_id_is_looked_up_under_the_topics_subject_and_then_without_it(registry):
    framing = registry.add(record("Other", error="string", text="string"))
    ours = {"schema": record("Outcome", text="string", response="string")}
    for in_context, text in ((ours, "pay"), (None, "done")):
        registry.answers["/schemas/ids/1", "topic-value"] = in_context
        assert read(framing + b"\x06pay\x08done", registry.properties).text == text


def test_the_source_of_the_login_is_chosen_as_in_java(registry, avro):
    source, (user, password) = "basic.auth.credentials.source", LOGIN.split(":")
    assert read(avro + AVRO, registry.properties | {source: "USER_INFO"}).text == "pay"
    sasl = {"sasl.username": user, "sasl.password": password, "basic.auth.user.info": "not:this"}
    assert read(avro + AVRO, registry.properties | sasl | {source: "SASL_INHERIT"}).text == "pay"
    with pytest.raises(UsageError, match="USER_INFO or SASL_INHERIT"):
        read(avro + AVRO, registry.properties | {source: "VAULT"})


def test_without_a_registry_json_is_read_and_avro_names_the_setting(avro):
    assert read(b"\0\0\0\0\x07" + JSON, {}).text == "pay"
    assert read(JSON.decode().encode("utf-16-be"), {}).text == "pay"
    assert "set schema.registry.url" in read(avro + AVRO, {}).cause


def test_a_bad_message_is_a_reject_with_its_cause(registry, avro, protobuf):
    nested = registry.add(record("Link", next=["null", "Link"]))
    nulls = registry.add(record("Nulls", all={"type": "array", "items": "null"}))
    for value, cause in [
        (avro + AVRO[:8], "does not fit its schema 2"),
        (avro + AVRO + b"more", "goes on after its last field"),
        (avro + AVRO * 1000, "limits.record_bytes"),
        (protobuf + SECOND_TYPES_FIRST + PROTOBUF[:-2], "does not fit its schema 4"),
        (protobuf + b"\x02\x10" + PROTOBUF, "does not fit its schema 4"),
        (nested + b"\x02" * 9_000 + b"\0", "recursion"),
        (nulls + b"\x80\xd1\xca\x08\0", "over 10,000 values"),  # nine million
        (registry.add('"Unknown"') + AVRO, "cannot be used"),
        (b"\0\0\0\0\x63" + AVRO, "does not have schema 99"),
    ]:
        assert cause in read(value, registry.properties).cause


def test_no_reject_keeps_a_user_that_forget_cannot_find(registry):
    framing = registry.add(record("Outcome", user_id="string", text="string"))
    blank, cut = framing + b"\x0cann-17\x00", framing + b"\x0cann-17\x06pa"
    assert users_named(read(blank, registry.properties).record) == {"ann-17"}
    assert "ann-17" not in repr([read(cut, registry.properties), read(blank, {})])


def test_a_registry_that_cannot_be_reached_is_tried_until_the_timeout(caplog):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        properties = {"schema.registry.url": f"http://127.0.0.1:{closed.getsockname()[1]}"}
        with pytest.raises(OpenworldError, match=r"^cannot get schema 1 .*ConnectError"):
            read(b"\0\0\0\0\x01" + AVRO, properties)
    assert "Trying for up to 1 s" in caplog.text


def test_a_registrys_outage_is_waited_out(registry, avro, caplog):
    registry.failures += [503]
    assert read(avro + AVRO, registry.properties).text == "pay"
    assert "HTTP status 503. Trying for up to" in caplog.text


@pytest.mark.parametrize("failures", [[404], [403], [500] * 9])
def test_a_registrys_fault_stops_the_run_and_the_next_one_reads_the_messages(
    registry, avro, broker, state, failures
):
    topic, config = broker.topic(1), settings(registry.properties)
    broker.send(topic, [JSON, *[avro + AVRO] * 20])
    registry.failures += failures
    with pytest.raises(OpenworldError, match=rf"cannot get schema 2 .* HTTP status {failures[0]}"):
        run([broker.url(topic)], state=state, config=config)
    registry.failures.clear()
    registry.asked.clear()
    summary = run([broker.url(topic)], state=state, config=config)
    assert (summary.accepted + summary.skipped, summary.rejected) == (21, 0)
    assert registry.asked == ["/schemas/ids/2", "/subjects/s1/versions/1"]


def test_a_registry_that_gives_protobuf_as_text_is_named(registry):
    with pytest.raises(OpenworldError, match="supports format=serialized"):
        read(registry.add('syntax = "proto3";', "PROTOBUF") + FIRST_TYPE + PROTOBUF, registry.properties)


def test_a_mistyped_property_is_named(registry):
    with pytest.raises(UsageError, match=r"schema registry: Unrecognized properties: ssl\.ca"):
        read(JSON, registry.properties | {"schema.registry.ssl.ca": "ca.pem"})


def test_the_registrys_password_is_never_shown(registry, avro, state, caplog):
    in_url = {"schema.registry.url": registry.properties["schema.registry.url"].replace("//", f"//{LOGIN}@")}
    with caplog.at_level(logging.DEBUG):
        assert read(avro + AVRO, registry.properties).text == "pay"
        with pytest.raises(UsageError, match="move the login") as raised:
            read(avro + AVRO, in_url)
    for properties in (registry.properties, in_url):
        assert "hunter2" not in f"{caplog.text}{raised.value}{public_settings(settings(properties), state)}"


def test_one_star_is_no_success_once_the_topic_has_shown_more():
    values = [b'{"text": "a", "score": 4}', b'{"text": "b", "score": 1}', b'{"text": "c"}']
    config = settings({})
    with closing(ValueParser(Clients(Address("broker", "topic"), config.kafka), config, None)) as parser:
        outcomes = [
            parser.parse(Message(value=value), Origin("topic", 0), sent=1, now=2)[0] for value in values
        ]
    assert [(each.success, each.unknown_scale) for each in outcomes] == [(None, "score")] * 2 + [(None, None)]
