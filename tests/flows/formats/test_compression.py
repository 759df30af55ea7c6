import gzip
import json

import pytest
from backports import zstd
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from openworld.flows.formats.decoder import Decoder
from openworld.flows.formats.parser import parse_message
from openworld.flows.formats.sizes import MOST_RECORDS
from openworld.flows.formats.traces.values import decoded
from openworld.schemas.config import Config, LimitsConfig
from openworld.schemas.outcome import Origin
from tests.flows.formats.traces.samples import PLACE, START, otlp, span

IDS = ["ab" * 16, "cd" * 16]


def as_json(trace):
    return json.dumps(otlp(span(1, trace=trace))).encode()


def as_protobuf(trace):
    traces = TracesData()
    spans = traces.resource_spans.add().scope_spans.add().spans
    spans.add(trace_id=bytes.fromhex(trace), span_id=b"s" * 8, start_time_unix_nano=START * 10**9)
    return traces.SerializeToString()


def prefixed(message):
    return len(message).to_bytes(4) + message


def field(number, content):
    length, size = b"", len(content)
    while size > 127:
        length, size = length + bytes([size & 127 | 128]), size >> 7
    return bytes([number << 3 | 2]) + length + bytes([size]) + content


def parse(content, config=None):
    return parse_message(content, Origin("file", 1), **PLACE, config=config or Config())


@pytest.mark.parametrize(
    "write",
    [
        lambda trace: prefixed(zstd.compress(as_json(trace))),
        lambda trace: prefixed(zstd.compress(as_protobuf(trace))),
        lambda trace: zstd.compress(as_json(trace) + b"\n"),
        lambda trace: zstd.compress(prefixed(as_protobuf(trace))),
    ],
    ids=["json", "protobuf", "native json", "native protobuf"],
)
def test_the_collectors_zstd_files_are_read_in_chunks_of_any_size(write):
    content = b"".join(map(write, IDS))
    assert [each.trace_id for each in parse(content)] == IDS
    bytewise = (bytes([byte]) for byte in content)
    assert list(Decoder(Config()).read_all(bytewise)) == list(Decoder(Config()).read_all([content]))
    first, *_, last = parse(content[:-3])
    assert (first.trace_id, last.cause) == (IDS[0], "the zstd data is cut short")


def test_zstd_that_expands_too_far_is_refused():
    config = Config(limits=LimitsConfig(document_bytes=200_000))
    *_, last = Decoder(config).read_all([zstd.compress(b" " * 5_000_000)])
    assert "limits.expansion" in last.fault


def test_a_document_of_too_many_spans_is_one_reject():
    [reject] = parse(gzip.compress(field(1, field(2, field(2, b"") * (MOST_RECORDS + 1)))))
    assert "over 500,000 records" in reject.cause


def test_a_document_that_is_bad_throughout_is_given_up():
    *rejects, last = parse(json.dumps(otlp(*[{}] * 20_000)).encode())
    assert len(rejects) == 10_001
    assert "The rest is not read" in last.cause


@pytest.mark.parametrize(
    "content",
    [
        field(1, field(2, field(2, field(9, b"") * 10_000))),
        json.dumps(otlp({"attributes": [{}] * 10_000})).encode(),
        json.dumps(otlp({"attributes": [0] * 40_000})).encode(),
    ],
    ids=["protobuf", "objects", "numbers"],
)
def test_a_document_of_too_many_values_is_refused_before_it_is_decoded(content, monkeypatch):
    monkeypatch.setattr("openworld.flows.formats.sizes.memory_budget", lambda _: 1 << 20)
    [reject] = parse(content)
    assert "so many values" in reject.cause


def test_brackets_inside_strings_are_no_values(monkeypatch):
    monkeypatch.setattr("openworld.flows.formats.sizes.memory_budget", lambda _: 1 << 20)
    [outcome] = parse(json.dumps({"prompt": "Mend this: " + "{}," * 10_000}).encode())
    assert outcome.text.startswith("Mend this")


def test_json_in_a_string_stays_text_if_it_is_nearly_all_brackets():
    assert isinstance(decoded(json.dumps([{}] * 1_000)), str)
    assert len(decoded(json.dumps([{"role": "user", "content": "hi"}] * 1_000))) == 1_000
