"""Small documents in each tool's shape, and the way to read them."""

import json

from openworld.flows.formats.outcomes import Reading
from openworld.flows.formats.traces.documents import read_document, recognise
from openworld.operators.join.assembly import assemble
from openworld.schemas.config import Config, FailureConfig
from openworld.schemas.outcome import Origin

START = 1_760_000_000
TRACE = "5b8efff798038103d269b633813fc60c"
PLACE = {"default_time": START - 1, "now": START + 1000}
ASK = "Move my delivery to Friday"


def failing_by(**settings):
    return Config(failure=FailureConfig(**settings))


def records(*documents, config=None):
    return [
        record
        for number, document in enumerate(documents, 1)
        for record in read_document(
            recognise(document),
            document,
            Reading(Origin("export", number), **PLACE, config=config or Config()),
        )
    ]


def read(*documents, config=None):
    return list(assemble(records(*documents, config=config), config))


def only(*documents, config=None):
    [result] = read(*documents, config=config)
    return result


def said(*texts):
    return [{"role": ("user", "assistant")[i % 2], "content": text} for i, text in enumerate(texts)]


def any_value(value):
    match value:
        case bool():
            return {"boolValue": value}
        case int():
            return {"intValue": str(value)}
        case float():
            return {"doubleValue": value}
        case list():
            return {"arrayValue": {"values": [any_value(item) for item in value]}}
        case dict():
            return {"kvlistValue": {"values": pairs(value)}}
    return {"stringValue": value}


def pairs(attributes):
    return [{"key": key, "value": any_value(value)} for key, value in attributes.items()]


def span(number, attributes=None, *, events=(), trace=TRACE, **fields):
    """Span 1 is the root, and each starts that many seconds in."""
    return {
        "traceId": trace,
        "spanId": f"{number:016x}",
        "parentSpanId": "" if number == 1 else f"{1:016x}",
        "name": f"step {number}",
        "startTimeUnixNano": str((START + number) * 10**9),
        "attributes": pairs(attributes or {}),
        "events": [{"name": name, "attributes": pairs(event)} for name, event in events],
        **fields,
    }


def otlp(*spans, resource=None):
    scope = {"spans": list(spans)}
    return {"resourceSpans": [{"resource": {"attributes": pairs(resource or {})}, "scopeSpans": [scope]}]}


def otlp_logs(*logs):
    return {"resourceLogs": [{"scopeLogs": [{"logRecords": list(logs)}]}]}


def genai(text):
    system = {"role": "system", "parts": [{"type": "text", "content": "You arrange deliveries."}]}
    user = {"role": "user", "parts": [{"type": "text", "content": text}]}
    return {"gen_ai.operation.name": "chat", "gen_ai.input.messages": json.dumps([system, user])}


def tags(attributes):
    return [{"key": key, "type": "string", "value": value} for key, value in attributes.items()]


def jaeger():
    short = TRACE[:16]
    root = {"traceID": short, "spanID": "a1", "startTime": START * 10**6, "processID": "p1"}
    tool = root | {
        "spanID": "a2",
        "references": [{"refType": "CHILD_OF", "traceID": short, "spanID": "a1"}],
        "tags": tags({"gen_ai.tool.name": "reschedule", "error": True}),
        "logs": [{"fields": tags({"event": "exception", "exception.type": "NoSlot"})}],
    }
    process = {"serviceName": "courier", "tags": tags({"service.version": "3.1"})}
    spans = [tool, root | {"tags": tags(genai(ASK))}]
    return {"data": [{"traceID": short, "spans": spans, "processes": {"p1": process}}]}


def langfuse_score(name, value, **fields):
    return {"id": f"s-{name}", "traceId": "t1", "name": name, "value": value, "dataType": "NUMERIC", **fields}


def langfuse(**fields):
    step = {"traceId": "t1", "startTime": "2025-10-09T08:53:21Z", "parentObservationId": None}
    return {
        "id": "t1",
        "timestamp": "2025-10-09T08:53:20.000Z",
        "htmlPath": "/project/p/traces/t1",
        "input": {"question": ASK},
        "sessionId": "s1",
        "userId": "u1",
        "release": "3.1",
        "environment": "production",
        "observations": [
            step | {"id": "o1", "type": "GENERATION", "input": said(f"Use the notes to answer: {ASK}")},
            step | {"id": "o2", "type": "TOOL", "name": "reschedule", "input": "some other long words"},
        ],
        "scores": [],
        **fields,
    }
