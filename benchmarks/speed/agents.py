"""Seeded runs of a made-up agent that calls tools, as chat messages or as OTLP traces. The words are real."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from benchmarks.speed.traffic import START, Line, Traffic

CALLS = 12  # of tools in a run. A call of the model comes before each, and one after the last
TOOLS = [f"{verb}_{noun}" for verb in ("get", "list", "update") for noun in ("user", "order", "card", "trip")]
PROMPT_SENTENCES, RESULT_ROWS = 100, 6
TRACED = 50  # in `mixed`, one outcome in so many is a trace

Message = dict[str, Any]


def conversations(traffic: Traffic, count: int) -> Iterator[tuple[list[Message], bool]]:
    """Yield each run's messages and its success. Runs that update a card before they get one fail more."""
    random, texts = np.random.default_rng(3), traffic.texts
    prompt = ". ".join(texts[-PROMPT_SENTENCES:])

    def sentence() -> str:
        return texts[random.integers(len(texts))]

    for number in range(count):
        messages: list[Message] = [
            {"role": "system", "content": prompt},
            {"role": "user", "content": texts[number % len(texts)]},
        ]
        tools = [TOOLS[each] for each in random.integers(len(TOOLS), size=CALLS)]
        for place, tool in enumerate(tools):
            arguments = json.dumps({"id": int(random.integers(10**6)), "reason": sentence()})
            call = {
                "id": f"call_{place}",
                "type": "function",
                "function": {"name": tool, "arguments": arguments},
            }
            rows = [{"id": int(random.integers(10**6)), "note": sentence()} for _ in range(RESULT_ROWS)]
            messages.append({"role": "assistant", "content": sentence(), "tool_calls": [call]})
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": json.dumps(rows)})
        messages.append({"role": "assistant", "content": sentence()})
        careless = "update_card" in tools and "get_card" not in tools[: tools.index("update_card")]
        yield messages, bool(random.random() >= (0.6 if careless else 0.1))


def chats(traffic: Traffic, count: int, *, scored: bool = True) -> Iterator[Line]:
    """Without `scored`, only one run in ten has a verdict."""
    for number, (messages, success) in enumerate(conversations(traffic, count)):
        verdict = {"success": success} if scored or number % 10 == 0 else {}
        yield {"id": f"run-{number}", "time": START + number, "messages": messages} | verdict


def traces(traffic: Traffic, count: int, apart: int = 1) -> Iterator[Line]:
    """One trace a line, `apart` seconds apart. Each span of the model repeats the conversation so far."""
    for number, (messages, _) in enumerate(conversations(traffic, count)):
        convention = _open_inference if number % 2 else _gen_ai
        start = (START + number * apart) * 10**9
        spans = [
            {
                "traceId": f"{number + 1:032x}",
                "spanId": f"{place + 1:016x}",
                "parentSpanId": f"{1:016x}" if place else "",
                "name": name,
                "startTimeUnixNano": str(start + place * 10**7),
                "endTimeUnixNano": str(start + (place + 1 if place else len(messages)) * 10**7),
                "attributes": [{"key": k, "value": {"stringValue": v}} for k, v in attributes.items()],
            }
            for place, (name, attributes) in enumerate(convention(messages))
        ]
        yield {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}


def mixed(traffic: Traffic, count: int) -> Iterator[Line]:
    traced = traces(traffic, count, apart=TRACED)
    for number, line in enumerate(traffic.lines(count)):
        yield line if number % TRACED else next(traced)


def _open_inference(messages: Sequence[Message]) -> Iterator[tuple[str, dict[str, str]]]:
    def flat(side: str, some: Sequence[Message]) -> Iterator[tuple[str, str]]:
        for place, message in enumerate(some):
            key = f"llm.{side}_messages.{place}.message"
            yield from ((f"{key}.{name}", value) for name, value in message.items() if name != "tool_calls")
            for call in message.get("tool_calls", ()):
                yield f"{key}.tool_calls.0.tool_call.id", call["id"]
                for name, value in call["function"].items():
                    yield f"{key}.tool_calls.0.tool_call.function.{name}", value

    kind, request, answer = "openinference.span.kind", messages[1]["content"], messages[-1]["content"]
    yield "agent", {kind: "AGENT", "input.value": request, "output.value": answer}
    for place, message in enumerate(messages):
        if message["role"] == "assistant":
            yield "model", dict([(kind, "LLM"), *flat("input", messages[:place]), *flat("output", [message])])
        elif message["role"] == "tool":
            name, arguments = messages[place - 1]["tool_calls"][0]["function"].values()
            values = {"input.value": arguments, "output.value": message["content"]}
            yield name, {kind: "TOOL", "tool.name": name} | values


def _gen_ai(messages: Sequence[Message]) -> Iterator[tuple[str, dict[str, str]]]:
    def parts(message: Message) -> list[dict[str, str]]:
        if message["role"] == "tool":
            return [
                {"type": "tool_call_response", "id": message["tool_call_id"], "response": message["content"]}
            ]
        calls = [{"type": "tool_call", "id": c["id"], **c["function"]} for c in message.get("tool_calls", ())]
        return [{"type": "text", "content": message["content"]}, *calls]

    def dumped(some: Sequence[Message]) -> str:
        return json.dumps([{"role": each["role"], "parts": parts(each)} for each in some])

    kind = "gen_ai.operation.name"
    yield "agent", {kind: "invoke_agent"}
    for place, message in enumerate(messages):
        if message["role"] == "assistant":
            sides = {"input": messages[:place], "output": [message]}
            yield "model", {kind: "chat"} | {f"gen_ai.{k}.messages": dumped(v) for k, v in sides.items()}
        elif message["role"] == "tool":
            name, arguments = messages[place - 1]["tool_calls"][0]["function"].values()
            values = {"name": name, "call.arguments": arguments, "call.result": message["content"]}
            yield name, {kind: "execute_tool"} | {f"gen_ai.tool.{k}": v for k, v in values.items()}
