import json

import pytest
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from openworld.flows.formats.frames import looks_like_otlp_protobuf
from openworld.flows.formats.parser import parse_message
from openworld.operators.join.assembly import assemble
from openworld.schemas.config import Config
from openworld.schemas.outcome import Origin
from tests.flows.formats.traces.samples import ASK, PLACE, START, genai, only


@pytest.fixture
def spans():
    """A trace made by the real SDK, in the order that it exports: the root comes last."""
    exporter = InMemorySpanExporter()
    provider = TracerProvider(resource=Resource({"service.name": "courier", "service.version": "3.1"}))
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    step = provider.get_tracer("test").start_as_current_span
    with step("invoke_agent", attributes={"user.id": "u1"}, start_time=START * 10**9):
        with step("chat", attributes=genai(ASK), start_time=(START + 1) * 10**9):
            pass
        tool = {"gen_ai.operation.name": "execute_tool"}
        with (
            pytest.raises(KeyError),
            step("execute_tool move", attributes=tool, start_time=(START + 2) * 10**9),
        ):
            raise KeyError("slot")
    return exporter.get_finished_spans()


def read(*payloads):
    place = {**PLACE, "config": Config(), "format": "protobuf"}
    return list(assemble(r for payload in payloads for r in parse_message(payload, Origin("f", 1), **place)))


def message(*spans):
    return encode_spans(spans).SerializeToString()


def prefixed(*messages):
    return b"".join(len(each).to_bytes(4) + each for each in messages)


def test_spans_of_the_real_sdk_make_one_outcome_however_they_are_sent(spans):
    [outcome] = read(message(*spans))
    assert (outcome.id, outcome.time, outcome.text) == (f"{spans[0].context.trace_id:032x}", START, ASK)
    assert (outcome.tools, outcome.error) == (("move",), "KeyError: 'slot'")
    assert (outcome.user_id, outcome.release, outcome.context) == ("u1", "3.1", {"service": "courier"})
    apart = [message(span) for span in reversed(spans)]
    assert read(*apart) == read(prefixed(*apart)) == read(b"".join(apart)) == [outcome]


def test_the_sdks_console_output_is_read(spans):
    outcome = only(*(json.loads(span.to_json()) for span in spans))
    assert (outcome.text, outcome.tools, outcome.error) == (ASK, ("move",), "KeyError: 'slot'")


def test_an_evaluation_in_a_message_of_logs_scores_its_trace(spans):
    logs = LogsData()
    logs.resource_logs.add().scope_logs.add().log_records.add(
        time_unix_nano=START * 10**9,
        event_name="gen_ai.evaluation.result",
        trace_id=spans[0].context.trace_id.to_bytes(16),
        attributes=[KeyValue(key="gen_ai.evaluation.score.label", value=AnyValue(string_value="pass"))],
    )
    [outcome] = read(message(*spans), logs.SerializeToString())
    assert outcome.success is True


def test_a_file_that_is_cut_short_keeps_its_whole_messages(spans):
    reject, outcome = read(prefixed(message(*spans), message(*spans))[:-9])
    assert "cut short" in reject.cause
    assert outcome.text == ASK
    assert "cut short" in read(message(*spans)[:-9])[0].cause
    assert "not OTLP protobuf" in read(prefixed(message(*spans)[:-9]))[0].cause


def test_protobuf_is_told_from_text_that_starts_with_blank_lines(spans):
    assert looks_like_otlp_protobuf(message(*spans))
    assert looks_like_otlp_protobuf(prefixed(message(*spans)))
    for text in (
        b"",
        b"\n",
        b'\n\n\n{"text": "a"}\n',
        b'\n{\n  "resourceSpans": []}',
        "\n{\n".encode("utf-16-le"),
    ):
        assert not looks_like_otlp_protobuf(text)
