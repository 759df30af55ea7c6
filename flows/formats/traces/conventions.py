"""The keys under which GenAI's conventions old and new, OpenInference and their relatives record things."""

from typing import Any

from openworld.flows.formats.runs import read_attributes
from openworld.flows.formats.traces.values import Fields, name_of, short_name
from openworld.schemas.config import Config

INPUTS = "input.value langfuse.observation.input traceloop.entity.input mlflow.spanInputs input"
PROMPTS = """gen_ai.input.messages gen_ai.prompt llm.input_messages ai.prompt.messages ai.prompt
    gcp.vertex.agent.llm_request llm.prompts pydantic_ai.all_messages"""
_OUTPUTS = """langfuse.trace.output output.value langfuse.observation.output traceloop.entity.output
    mlflow.spanOutputs ai.response.text final_result output"""


class Lookup:
    """Finds all of a table's fields in one pass. Each takes the first of its keys that has a value."""

    def __init__(self, *, names: dict[str, str], values: dict[str, str]) -> None:
        """The fields in `names` take only what `short_name` accepts."""
        self._nothing = dict.fromkeys(names | values)
        self._uses: dict[str, list[tuple[int, str, str, bool]]] = {}
        for field, keys in (names | values).items():
            for rank, key in enumerate(keys.split()):
                self._uses.setdefault(key, []).append((rank, key, field, field in names))
        self._keys = frozenset(self._uses)

    def __call__(self, attributes: Fields) -> dict[str, Any]:
        found, uses = self._nothing.copy(), []
        for key in self._keys.intersection(attributes):
            uses += self._uses[key]
        for _, key, field, is_name in sorted(uses):
            if found[field] is None and attributes[key] != "":
                found[field] = short_name(attributes[key]) if is_name else attributes[key]
        return found


of_step = Lookup(
    names={
        "kind": """openinference.span.kind gen_ai.operation.name langfuse.observation.type
            traceloop.span.kind mlflow.spanType""",
        "tool": "gen_ai.tool.name tool.name ai.toolCall.name",
        "agent": "gen_ai.agent.name agent.name graph.node.id",
        "response_id": "gen_ai.response.id",
    },
    values={
        "input": f"{INPUTS} {PROMPTS}",
        "output": _OUTPUTS,
        "completion": """gen_ai.output.messages gen_ai.completion llm.output_messages
            gcp.vertex.agent.llm_response""",
        "arguments": f"""gen_ai.tool.call.arguments tool_arguments ai.toolCall.args
            gcp.vertex.agent.tool_call_args {INPUTS}""",
        "result": f"""gen_ai.tool.call.result tool_response ai.toolCall.result
            gcp.vertex.agent.tool_response {_OUTPUTS}""",
        "finish_reasons": "gen_ai.response.finish_reasons llm.finish_reason ai.response.finishReason",
        "input_tokens": "gen_ai.usage.input_tokens gen_ai.usage.prompt_tokens llm.token_count.prompt",
        "output_tokens": """gen_ai.usage.output_tokens gen_ai.usage.completion_tokens
            llm.token_count.completion""",
        "app_root": "langfuse.internal.is_app_root langfuse.internal.as_root",
    },
)
# These may be on the span or on its resource.
of_trace = Lookup(
    names={
        "session": """gen_ai.conversation.id session.id langfuse.session.id
            traceloop.association.properties.session_id ai.telemetry.metadata.sessionId""",
        "user": """user.id enduser.id enduser.pseudo.id langfuse.user.id gen_ai.user.id
            traceloop.association.properties.user_id ai.telemetry.metadata.userId""",
        "release": "langfuse.release service.version gen_ai.agent.version",
        "service": "service.name",
        "environment": "deployment.environment.name deployment.environment",
        "langfuse_environment": "langfuse.environment",
    },
    values={},
)
_of_model = Lookup(
    names={},
    values={
        # The model that was asked for comes before the one that answered. A failed call names only the
        # first, and where the two are spelt differently, one spelling would seem to fail every time.
        "model": """gen_ai.request.model llm.model_name ai.model.id langfuse.observation.model.name model
            model_name gen_ai.response.model""",
        "provider": "gen_ai.provider.name gen_ai.system llm.provider llm.system ai.model.provider provider",
        "prompt": """gen_ai.prompt.version llm.prompt_template.version langfuse.observation.prompt.version
            prompt_version promptVersion""",
        "prompt_name": "gen_ai.prompt.name langfuse.observation.prompt.name prompt_name promptName",
    },
)


def attributes_of(fields: Fields, config: Config, *, usual: bool = True) -> dict[str, str] | None:
    """Return the attributes that `input.attributes` names and, if `usual`, the model, provider and prompt."""
    found = _of_model(fields) if usual else {}
    if isinstance(name := found.pop("prompt_name", None), str):
        found["prompt"] = name if found["prompt"] is None else f"{name}:{found['prompt']}"
    for key in config.input.attributes:
        found[key] = fields.get(key, found.get(key))
    return read_attributes(found)


def context_of(usual: Fields, others: Fields, config: Config) -> dict[str, str] | None:
    """Return the usual keys or, when `context.keys` is set, those keys from among all that are given."""
    keys = config.context.keys
    chosen = usual if keys is None else {key: usual.get(key) or name_of(others, key) for key in keys}
    return {key: value for key, value in chosen.items() if value} or None
