"""A logged call of a model: what OpenAI, Anthropic, Gemini, Bedrock and the AI SDK send, reply and stream."""

from collections.abc import Iterator
from typing import Any

from openworld.flows.formats.traces.content import parts_of
from openworld.flows.formats.traces.messages import STOP_REASONS
from openworld.flows.formats.traces.results import error_text
from openworld.flows.formats.traces.values import Fields, fields_of, first, merged, name_of, objects_of

_REQUESTS = ("request", "body", "params", "kwargs", "input")
_REPLIES = ("response", "result", "completion", "output", "chunks", "response_chunks", "stream")
_BODIES = ("body", "inputBodyJson", "outputBodyJson")  # OpenAI's batches and Bedrock's logs wrap once more
_FEEDBACK = ("promptFeedback", "prompt_feedback")  # Gemini says here that it blocked the request
_REPLY_MARKS = ("choices", "candidates", "error", "Error", "__type", "ResponseMetadata")
_STATUS = ("status_code", "statusCode", "status")
_STREAM_EVENTS = ("message_start", "content_block_", "response.")  # of Anthropic, and of OpenAI's Responses
_STREAM_FIELDS = ("model", "created", "usage", "error", *STOP_REASONS)
_HTTP_ERROR = 400


def opened_call(document: Fields) -> Fields:
    """Return a logged call with its request's fields at the top, and its reply as `choices`.

    Any other document is returned as it is. A reply's id is left out, since caches and stubs repeat it.
    """
    request = next(_bodies(document, _REQUESTS), document)
    reply = next(filter(_is_reply, _bodies(document, _REPLIES)), {})
    is_gemini = "contents" in document and first(document, "candidates", *_FEEDBACK)
    if not reply and (is_gemini or _is_response(document)):
        reply = document
    if not reply and (request is document or not _error(document, {})):
        return document
    asked = first(request, "messages", "input", "prompt", "contents")
    if isinstance(asked, str) and not objects_of(asked):
        # A plain record may have an `input` and an `output` too.
        is_request = request is not document and ("request" in document or "model" in request)
        if not (_is_response(reply) or (reply and is_request)):
            return document
        asked = [{"role": "user", "content": asked}]
    about, own = _about({**document, **request}, reply) | {"messages": asked}, merged(document)
    own["metadata"] = {**about.pop("metadata"), **fields_of(own, "metadata")}
    if document.get("object") == "response":  # there these are the API's, and no verdict or request
        own = {key: value for key, value in own.items() if key not in ("text", "status", "prompt")}
    opened = {**request, "text": None, **{key: value for key, value in about.items() if value}, **own}
    opened |= {"error": _error(document, reply)} | merged({"stop_reason": stop_reason(reply)})
    if asked and reply:
        opened |= {"messages": asked, "choices": _answers(reply)}
        opened |= dict.fromkeys(("response", "completion", "output"))
    return opened


def stop_reason(reply: Fields) -> str | None:
    if name_of(fields_of(first(reply, *_FEEDBACK)), "blockReason", "block_reason"):
        return "safety"
    candidate = next(iter(objects_of(reply.get("candidates"))), {})
    details = {**fields_of(reply, "incomplete_details"), **fields_of(reply, "finishReason")}
    return name_of({**candidate, **reply}, *STOP_REASONS) or name_of(details, "unified", "reason")


def joined_stream(given: object) -> Fields:
    """Return the one reply that a list of chunks, or server-sent events as text, add up to."""
    if isinstance(given, str) and given.startswith(("data:", "event:")):
        given = [fields_of(line[5:]) for line in given.split("\n") if line.startswith("data:")]
    chunks = objects_of(given)
    if not any(map(_is_chunk, chunks[:2])):
        return {}
    reply, words, calls = dict[str, Any](type="message"), list[object](), dict[str | None, dict[str, Any]]()
    for chunk in chunks:
        if objects_of((whole := fields_of(chunk, "response")).get("output")):
            return whole  # the last event of Responses holds all
        choice = next(iter(objects_of(first(chunk, "choices", "candidates"))), chunk)
        delta = fields_of(first(choice, "delta", "content_block"))
        is_text = chunk.get("type") == "response.output_text.delta"
        words.append(chunk.get("delta") if is_text else first(delta, "content", "text"))
        for call in objects_of(delta.get("tool_calls")) or [{"index": chunk.get("index"), **delta}]:
            _extend_call(calls, call)
        for part in parts_of(fields_of(choice, "content").get("parts")):  # Gemini's calls come whole
            words.append(None if part.get("thought") else part.get("text"))
            if first(part, "functionCall", "function_call"):
                calls[f"part {len(calls)}"] = dict(part)
        told = {**chunk, **fields_of(chunk, "message"), **choice, **delta}
        reply |= {key: told[key] for key in _STREAM_FIELDS if told.get(key)}
    content = "".join(piece for piece in words if isinstance(piece, str))
    return reply | {"choices": [{"role": "assistant", "content": content, "tool_calls": [*calls.values()]}]}


def _extend_call(calls: dict[str | None, dict[str, Any]], piece: Fields) -> None:
    function, index = fields_of(piece, "function") or piece, name_of(piece, "index")
    if function.get("name"):
        calls[index] = {"name": function["name"], "id": piece.get("id"), "arguments": ""}
    more = first(function, "arguments", "partial_json")
    if isinstance(more, str) and "arguments" in calls.get(index, ()):
        calls[index]["arguments"] += more


def _is_chunk(chunk: Fields) -> bool:
    streamed = any("delta" in choice for choice in objects_of(chunk.get("choices")))
    return streamed or "candidates" in chunk or str(chunk.get("type")).startswith(_STREAM_EVENTS)


def _bodies(document: Fields, keys: tuple[str, ...]) -> Iterator[Fields]:
    for value in filter(None, map(document.get, keys)):
        if fields := joined_stream(value) or fields_of(value):
            yield {**fields, **next(filter(None, (fields_of(fields, key) for key in _BODIES)), {})}


def _is_response(fields: Fields) -> bool:
    """Tell a reply of OpenAI's Responses."""
    kinds = [name_of(item, "type") or "" for item in objects_of(fields.get("output"))]
    return fields.get("object") == "response" or any(k == "message" or k.endswith("_call") for k in kinds)


def _is_reply(fields: Fields) -> bool:
    marked = first(fields, *STOP_REASONS, *_FEEDBACK, *_REPLY_MARKS) or fields.get("type") == "message"
    return bool(marked) or _is_response(fields) or _has_error_status(fields)


def _has_error_status(reply: Fields) -> bool:
    return type(status := first(reply, *_STATUS)) is int and status >= _HTTP_ERROR


def _answers(reply: Fields) -> list[Fields]:
    steps = [step for step in objects_of(reply.get("steps")) if "content" in step] or [reply]
    contents = (first(step, "content", "text", "output_text") for step in steps)
    answers = (
        objects_of(first(reply, "choices", "candidates"))[:1]  # the others are alternatives, not later turns
        or objects_of([fields_of(reply, "output", "message") or None])  # Bedrock
        or objects_of(reply.get("output"))
        or objects_of(fields_of(reply, "response").get("messages") or reply.get("messages"))  # the AI SDK
        or [{"role": "assistant", "content": content} for content in contents if content is not None]
    )
    is_empty = stop_reason(reply) == "end_turn" and not any(answer.get("content") for answer in answers)
    return [{"role": "assistant", "content": ""}] if is_empty else answers


def _error(document: Fields, reply: Fields) -> str | None:
    if given := first(reply, "error", "Error") or document.get("errorCode"):
        return error_text(given)
    if "__type" in reply or _has_error_status(reply):
        return name_of(reply, "message", "Message", "__type") or f"HTTP {name_of(reply, *_STATUS)}"
    if reply.get("status") == "failed" or stop_reason(reply) == "error":
        return "the call of the model failed"
    return error_text(document["error"]) if document.get("error") else None


def _about(request: Fields, reply: Fields) -> dict[str, Any]:
    """Return the time, session, user and model, under the names that a transcript gives them."""
    both, details = {**reply, **merged(request)}, fields_of(reply, "response")  # the AI SDK's
    date = details.get("timestamp") or fields_of(reply, "ResponseMetadata", "HTTPHeaders").get("date")
    return {
        "metadata": {
            **fields_of(reply, "metadata"),
            **fields_of(request, "experimental_telemetry", "metadata"),
            **fields_of(request, "requestMetadata"),
            **fields_of(request, "metadata"),
        },
        "created": first(reply, "created_at", "created", "timestamp", "createTime") or date,
        "conversation_id": fields_of(both, "conversation").get("id") or name_of(both, "conversation"),
        "user": first(both, "user", "safety_identifier"),
        "model": name_of(both, "model", "modelId", "modelVersion") or name_of(details, "modelId"),
        "usage": first(reply, "usage", "usageMetadata", "usage_metadata"),
    }
