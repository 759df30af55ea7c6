"""A logged call of a model: what OpenAI, Anthropic, Gemini, Bedrock and the AI SDK send and reply."""

from collections.abc import Iterator

from openworld.flows.formats.traces.content import error_text
from openworld.flows.formats.traces.messages import STOP_REASONS
from openworld.flows.formats.traces.streams import joined_stream
from openworld.flows.formats.traces.values import Fields, fields_of, first, name_of, objects_of

_REQUESTS = ("request", "body", "params", "kwargs", "input")
_REPLIES = ("response", "result", "completion", "output", "chunks", "response_chunks", "stream")
# OpenAI's batches and Bedrock's invocation logs wrap the bodies once more.
_BODIES = ("body", "inputBodyJson", "outputBodyJson")
_FEEDBACK = ("promptFeedback", "prompt_feedback")  # Gemini says here that it blocked the request
_REPLY_MARKS = (
    *STOP_REASONS,
    *_FEEDBACK,
    "choices",
    "candidates",
    "error",
    "Error",
    "__type",
    "ResponseMetadata",
)
_HTTP_ERROR = 400


def opened_call(document: Fields) -> Fields:
    """Return a logged call with its request's fields at the top, and its reply as `choices`.

    Any other document is returned as it is. A reply's id is left out, since caches and stubs repeat it.
    """
    request = next(_bodies(document, _REQUESTS), document)
    reply = next(filter(_is_reply, _bodies(document, _REPLIES)), None)
    if reply is None and (
        _is_response(document) or ("contents" in document and first(document, "candidates", *_FEEDBACK))
    ):
        reply = document
    if reply is None and (request is document or not _error(document, {})):
        return document
    reply = reply or {}
    asked = first(request, "messages", "input", "prompt", "contents")
    if isinstance(asked, str) and not objects_of(asked):
        if not _is_response(reply) and (
            request is document or not (reply and _is_request(document, request))
        ):
            return document
        asked = [{"role": "user", "content": asked}]
    found = _about({**document, **request}, reply) | {"messages": asked}
    own = {key: value for key, value in document.items() if value is not None}
    own["metadata"] = {**fields_of(found.pop("metadata")), **fields_of(own.get("metadata"))}
    if document.get("object") == "response":  # there these are the API's, and no verdict or request
        own = {key: value for key, value in own.items() if key not in ("text", "status", "prompt")}
    opened = {**request, "text": None, **{key: value for key, value in found.items() if value}, **own}
    opened["error"] = _error(document, reply)
    answers = _answers(reply)
    if reason := stop_reason(reply):
        opened["stop_reason"] = reason
    if reason == "end_turn" and not any(answer.get("content") for answer in answers):
        answers = [{"role": "assistant", "content": ""}]  # an empty list of parts is an empty answer
    if asked and reply:
        opened |= {"messages": asked, "choices": answers} | dict.fromkeys(
            ("response", "completion", "output")
        )
    return opened


def _bodies(document: Fields, keys: tuple[str, ...]) -> Iterator[Fields]:
    for value in filter(None, map(document.get, keys)):
        if fields := joined_stream(value) or fields_of(value):
            yield {**fields, **next(filter(None, map(fields_of, map(fields.get, _BODIES))), {})}


def _is_request(document: Fields, request: Fields) -> bool:
    """A plain record may have an `input` and an `output` too."""
    return "request" in document or "model" in request


def _is_response(fields: Fields) -> bool:
    """Tell a reply of OpenAI's Responses."""
    kinds = [name_of(item, "type") or "" for item in objects_of(fields.get("output"))]
    return fields.get("object") == "response" or any(k == "message" or k.endswith("_call") for k in kinds)


def _is_reply(fields: Fields) -> bool:
    marked = first(fields, *_REPLY_MARKS) or fields.get("type") == "message"
    return bool(marked) or _is_response(fields) or _refused(fields)


def _refused(reply: Fields) -> bool:
    status = first(reply, "status_code", "statusCode", "status")
    return type(status) is int and status >= _HTTP_ERROR


def _answers(reply: Fields) -> list[Fields]:
    if choices := objects_of(first(reply, "choices", "candidates")):
        return choices[:1]  # the others are alternatives, not later turns
    if message := fields_of(fields_of(reply.get("output")).get("message")):  # Bedrock
        return [message]
    if items := objects_of(reply.get("output")):
        return items
    # The AI SDK's result holds the messages of all its steps.
    if messages := objects_of(fields_of(reply.get("response")).get("messages") or reply.get("messages")):
        return messages
    steps = [step for step in objects_of(reply.get("steps")) if "content" in step] or [reply]
    contents = (first(step, "content", "text", "output_text") for step in steps)
    return [{"role": "assistant", "content": content} for content in contents if content is not None]


def stop_reason(reply: Fields) -> str | None:
    given = fields_of(reply.get("finishReason"))
    details = fields_of(reply.get("incomplete_details"))
    if name_of(fields_of(first(reply, *_FEEDBACK)), "blockReason", "block_reason"):
        return "safety"
    own = name_of({**next(iter(objects_of(reply.get("candidates"))), {}), **reply}, *STOP_REASONS)
    return own or name_of(given, "unified") or name_of(details, "reason")


def _error(document: Fields, reply: Fields) -> str | None:
    if given := first(reply, "error", "Error") or document.get("errorCode"):
        return error_text(given)
    if "__type" in reply or _refused(reply):
        status = name_of(reply, "status_code", "statusCode", "status")
        return name_of(reply, "message", "Message", "__type") or f"HTTP {status}"
    if reply.get("status") == "failed" or stop_reason(reply) == "error":
        return "the call of the model failed"
    return error_text(document["error"]) if document.get("error") else None


def _about(request: Fields, reply: Fields) -> dict[str, object]:
    """Return the time, session, user and model, under the names that a transcript gives them."""
    both = {**reply, **{key: value for key, value in request.items() if value is not None}}
    details = fields_of(reply.get("response"))  # the AI SDK's
    headers = fields_of(fields_of(reply.get("ResponseMetadata")).get("HTTPHeaders"))
    holders = (
        *(reply.get("metadata"), fields_of(request.get("experimental_telemetry")).get("metadata")),
        *(request.get("requestMetadata"), request.get("metadata")),
    )
    metadata = {key: value for holder in holders for key, value in fields_of(holder).items()}
    conversation = both.get("conversation")
    return {
        "metadata": metadata,
        "created": first(reply, "created_at", "created", "timestamp", "createTime")
        or details.get("timestamp")
        or headers.get("date"),
        "conversation_id": fields_of(conversation).get("id") or name_of(both, "conversation"),
        "user": first(both, "user", "safety_identifier"),
        "model": name_of(both, "model", "modelId", "modelVersion") or name_of(details, "modelId"),
        "usage": first(reply, "usage", "usageMetadata", "usage_metadata"),
    }
