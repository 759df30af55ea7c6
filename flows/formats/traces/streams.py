"""A streamed reply, as the one message that its chunks add up to."""

from typing import Any

from openworld.flows.formats.traces.content import parts_of
from openworld.flows.formats.traces.messages import STOP_REASONS
from openworld.flows.formats.traces.values import Fields, fields_of, first, name_of, objects_of

_EVENTS = ("message_start", "content_block_", "response.")  # of Anthropic, and of OpenAI's Responses
_TEXT_EVENT = "response.output_text.delta"


def joined_stream(given: object) -> Fields:
    """Take a list of chunks, or server-sent events as text. Anything else gives nothing."""
    if isinstance(given, str) and given.startswith(("data:", "event:")):
        given = [fields_of(line[5:]) for line in given.split("\n") if line.startswith("data:")]
    chunks = objects_of(given)
    if not any(map(_is_chunk, chunks[:2])):
        return {}
    reply: dict[str, Any] = {"type": "message"}
    words, calls = list[object](), dict[str | None, dict[str, Any]]()
    for chunk in chunks:
        if objects_of((whole := fields_of(chunk.get("response"))).get("output")):
            return whole  # the last event of Responses holds all
        choice = next(iter(objects_of(first(chunk, "choices", "candidates"))), chunk)
        delta = fields_of(first(choice, "delta", "content_block"))
        words.append(
            chunk.get("delta") if chunk.get("type") == _TEXT_EVENT else first(delta, "content", "text")
        )
        for call in objects_of(delta.get("tool_calls")) or [{"index": chunk.get("index"), **delta}]:
            _extend_call(calls, call)
        for part in parts_of(fields_of(choice.get("content")).get("parts")):  # Gemini's calls come whole
            words.append(None if part.get("thought") else part.get("text"))
            if first(part, "functionCall", "function_call"):
                calls[f"part {len(calls)}"] = dict(part)
        told = {**chunk, **fields_of(chunk.get("message")), **choice, **delta}
        reply |= {
            key: told[key] for key in ("model", "created", "usage", "error", *STOP_REASONS) if told.get(key)
        }
    content = "".join(piece for piece in words if isinstance(piece, str))
    return reply | {"choices": [{"role": "assistant", "content": content, "tool_calls": [*calls.values()]}]}


def _extend_call(calls: dict[str | None, dict[str, Any]], piece: Fields) -> None:
    function, index = fields_of(piece.get("function")) or piece, name_of(piece, "index")
    if function.get("name"):
        calls[index] = {"name": function["name"], "id": piece.get("id"), "arguments": ""}
    if isinstance(more := first(function, "arguments", "partial_json"), str) and "arguments" in calls.get(
        index, ()
    ):
        calls[index]["arguments"] += more


def _is_chunk(chunk: Fields) -> bool:
    streamed = any("delta" in choice for choice in objects_of(chunk.get("choices")))
    return streamed or "candidates" in chunk or str(chunk.get("type")).startswith(_EVENTS)
