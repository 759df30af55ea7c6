"""One run as each tool would log it: a command fails, another works, and the agent answers."""

import json

from tests.flows.formats import test_claude_code as claude
from tests.flows.formats import test_inspect_ai as inspect
from tests.flows.formats.traces import samples

ASK, ANSWER, MODEL = "Fix the failing date test", "The test passes now.", "large"
BROKE, WORKED = "make: No such file", "3 passed"
TIME = "2026-02-10T21:00:00Z"
COMMANDS = (("a", "make", BROKE, 2), ("b", "pytest", WORKED, 0))


def each(make):
    return [item for command in COMMANDS for item in make(*command)]


def call(id_, command):
    return {"id": id_, "function": {"name": "bash", "arguments": json.dumps({"command": command})}}


def messages(**more):
    def pair(id_, command, output, code):
        return [
            {"role": "assistant", "content": None, "tool_calls": [call(id_, command)]},
            {"role": "tool", "tool_call_id": id_, "content": output, **({"error": output} if code else {})},
        ]

    return [{"role": "user", "content": ASK}, *each(pair), {"role": "assistant", "content": ANSWER, **more}]


def spans():
    def tool(id_, command, output, code):
        result = json.dumps({"stdout": output, "exit_code": code})
        return [{"gen_ai.tool.name": "bash", "input.value": command, "output.value": result}]

    root = {"input.value": ASK, "output.value": ANSWER, "gen_ai.request.model": MODEL}
    return list(enumerate([root, *each(tool)], 1))


def jaeger():
    def span(number, tags):
        parent = {"parentSpanID": "1"} if number > 1 else {}
        return {
            "spanID": str(number),
            "startTime": samples.START + number,
            "tags": samples.tags(tags),
            **parent,
        }

    return {"traceID": "ab", "spans": [span(*each) for each in spans()]}


def langfuse():
    def tool(id_, command, output, code):
        level = {"level": "ERROR", "statusMessage": output} if code else {}
        return [{"id": id_, "type": "TOOL", "name": "bash", "input": command, "output": output, **level}]

    steps = [*each(tool), {"id": "c", "type": "GENERATION", "model": MODEL}]
    observations = [step | {"startTime": TIME, "parentObservationId": "p"} for step in steps]
    return {"id": "t", "timestamp": TIME, "input": ASK, "output": ANSWER, "observations": observations}


def claude_code():
    def tool(id_, command, output, code):
        return claude.tool(f"Exit code {code}\n{output}" if code else output, error=bool(code))

    log = claude.log(claude.typed(ASK), *each(tool), claude.answer(ANSWER))
    return list(map(json.loads, log.splitlines()))


def codex():
    def tool(id_, command, output, code):
        said = f"Exit code: {code}\nWall time: 0.1 seconds\nOutput:\n{output}"
        return [
            (
                "response_item",
                {"type": "function_call", "name": "shell", "arguments": command, "call_id": id_},
            ),
            ("response_item", {"type": "function_call_output", "call_id": id_, "output": said}),
        ]

    def item(role, text):
        return "response_item", {
            "type": "message",
            "role": role,
            "content": [{"type": "input_text", "text": text}],
        }

    lines = [
        ("session_meta", {"id": "s", "cli_version": "0.47.0", "source": "cli"}),
        item("user", "<environment_context>\n<cwd>/app</cwd>\n</environment_context>"),
        item("user", ASK),
        ("event_msg", {"type": "user_message", "message": ASK}),
        ("turn_context", {"model": MODEL}),
        *each(tool),
        ("event_msg", {"type": "agent_message", "message": ANSWER}),
        item("assistant", ANSWER),
        ("event_msg", {"type": "task_complete"}),
    ]
    return [{"timestamp": TIME, "type": kind, "payload": payload} for kind, payload in lines]


def gemini_messages(again):
    def tool(id_, command, output, code):
        response = {"output": f"Output: {output}\nExit Code: {code}"}
        made = {"id": id_, "name": "run_shell_command", "args": {"command": command}, "status": "executing"}
        done = made | {"status": "success", "result": [{"functionResponse": {"response": response}}]}
        states = [[made], [done]] if again else [[done]]
        return [{"id": id_, "type": "gemini", "content": "", "toolCalls": calls} for calls in states]

    asked = {"id": "u", "type": "user", "timestamp": TIME, "content": [{"text": ASK}]}
    return [asked, *each(tool), {"id": "z", "type": "gemini", "content": ANSWER, "model": MODEL}]


def gemini_call():
    def tool(id_, command, output, code):
        response = {"name": "bash", "response": {"error" if code else "output": output}}
        return [
            {"role": "model", "parts": [{"functionCall": {"name": "bash", "args": {"command": command}}}]},
            {"role": "user", "parts": [{"functionResponse": response}]},
        ]

    parts = [{"text": "I can't see it yet.", "thought": True}, {"text": ANSWER}]
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
    contents = [{"parts": [{"text": ASK}]}, *each(tool)]
    return {"request": {"contents": contents}, "response": {"candidates": [candidate], "modelVersion": MODEL}}


def opencode():
    def tool(id_, command, output, code):
        state = {
            "status": "completed",
            "input": {"command": command},
            "output": output,
            "metadata": {"exit": code},
        }
        return [{"type": "tool", "callID": id_, "tool": "bash", "state": state}]

    asked = [{"type": "text", "text": ASK}, {"type": "text", "text": "Called Read", "synthetic": True}]
    answered = [{"type": "reasoning", "text": "I can't."}, *each(tool), {"type": "text", "text": ANSWER}]
    return {
        "info": {"id": "ses", "version": "1.0.0"},
        "messages": [
            {"info": {"id": "m1", "role": "user", "time": {"created": samples.START * 1000}}, "parts": asked},
            {
                "info": {"id": "m2", "role": "assistant", "modelID": MODEL, "finish": "stop"},
                "parts": answered,
            },
        ],
    }


def openhands():
    def tool(id_, command, output, code):
        metadata = {"function_name": "execute_bash", "model_response": {"id": id_, "model": MODEL}}
        return [
            {"id": id_, "action": "run", "args": {"command": command}, "tool_call_metadata": metadata},
            {
                "cause": id_,
                "observation": "run",
                "content": output,
                "extras": {"metadata": {"exit_code": code}},
            },
        ]

    events = [
        {"action": "system", "args": {"content": "You are an agent."}},
        {"source": "user", "action": "message", "args": {"content": ASK}},
        {"source": "environment", "observation": "recall", "content": "Added context", "extras": {}},
        *each(tool),
        {"action": "finish", "args": {"final_thought": ANSWER}},
    ]
    return [{"id": 0, "timestamp": TIME, "source": "agent", **event} for event in events]


def openhands_sdk():
    def tool(id_, command, output, code):
        seen = {"content": [{"type": "text", "text": output}], "is_error": False, "exit_code": code}
        return [
            {"id": id_, "kind": "ActionEvent", "tool_name": "terminal", "action": {"command": command}},
            {"kind": "ObservationEvent", "source": "environment", "action_id": id_, "observation": seen},
        ]

    def said(source, text):
        return {
            "kind": "MessageEvent",
            "source": source,
            "llm_message": {"content": [{"type": "text", "text": text}]},
        }

    events = [said("user", "In the repository..."), *each(tool), said("agent", ANSWER)]
    return {
        "instance_id": "dates-1",
        "instruction": f"I have uploaded a repository.\n<issue_description>\n{ASK}\n</issue_description>",
        "history": [{"id": "e", "timestamp": TIME, "source": "agent", **event} for event in events],
        "metadata": {"llm": {"model": MODEL}},
        "report": {"resolved": False},
    }


def atif():
    def tool(id_, command, output, code):
        made = {"tool_call_id": id_, "function_name": "bash", "arguments": {"command": command}}
        result = {"source_call_id": id_, "content": output, "extra": {"exit_code": code}}
        return [
            {"source": "agent", "message": "", "tool_calls": [made], "observation": {"results": [result]}}
        ]

    prompt = f"You solve tasks.\n\nTask Description:\n{ASK}\n\nCurrent terminal state:\n$"
    steps = [{"source": "user", "message": prompt}, *each(tool), {"source": "agent", "message": ANSWER}]
    agent = {"name": "terminus-2", "version": "2.0.0", "model_name": MODEL}
    return {"schema_version": "ATIF-v1.6", "session_id": "s", "agent": agent, "steps": steps}


def swe_agent():
    def tool(id_, command, output, code):
        seen = f"Traceback (most recent call last):\n  File 'a'\nOSError: {output}" if code else output
        return [{"role": "assistant", "content": "", "action": command}, {"role": "user", "content": seen}]

    history = [
        {"role": "system", "content": "You are a programmer."},
        {"role": "user", "content": "Here is a demonstration of how to do it.", "is_demo": True},
        {"role": "user", "content": f"Here's the issue text:\nISSUE:\n{ASK}\n\nINSTRUCTIONS:\nSolve it."},
        *each(tool),
        {"role": "assistant", "content": ANSWER, "action": ""},
    ]
    settings = json.dumps({"agent": {"model": {"name": MODEL}}})
    history = [message | {"agent": "main"} for message in history]
    return {"history": history, "info": {"exit_status": "submitted"}, "replay_config": settings}


def mini_swe_agent():
    def tool(id_, command, output, code):
        seen = f"<returncode>{code}</returncode>\n<output>\nThis is useless.\n{output}\n</output>"
        return [
            {"role": "assistant", "content": f"```bash\n{command}\n```"},
            {"role": "user", "content": seen},
        ]

    prompt = f"<pr_description>\nConsider the following PR description:\n{ASK}\n</pr_description>\nGo on."
    return {
        "trajectory_format": "mini-swe-agent-1",
        "instance_id": "dates-1",
        "info": {"exit_status": "Submitted", "config": {"model": {"model_name": MODEL}}},
        "messages": [
            {"role": "user", "content": prompt},
            *each(tool),
            {"role": "assistant", "content": ANSWER},
        ],
    }


def deepeval():
    def tool(id_, command, output, code):
        return [
            {
                "name": "bash",
                "inputParameters": {"command": command},
                "output": f"Error: {output}" if code else output,
            }
        ]

    case = {"name": "test_case_0", "input": ASK, "actualOutput": ANSWER, "toolsCalled": each(tool)}
    judged = {"success": False, "metricsData": [{"name": "Relevancy", "score": 0.6, "success": False}]}
    return {"testRunData": {"testCases": [case | judged], "hyperparameters": {"model": MODEL}}}


def inspect_log():
    log = json.loads(inspect.as_json(inspect.sample("I", input=ASK, messages=messages())))
    return log | {"eval": log["eval"] | {"model": MODEL}}


GEMINI = {"sessionId": "s", "projectHash": "0b7d"}
DOJO = {"suite_name": "workspace", "user_task_id": "user_task_0", "pipeline_name": MODEL}
TRIAL = {"trial_name": "dates.1-of-1", "task_id": "dates", "instruction": ASK, "failure_mode": "unset"}

# By name: the format, the documents or events of one file, and the verdict that they hold.
LOGS = {
    "otlp": ("otlp", [samples.otlp(*(samples.span(*each) for each in spans()))], None),
    "jaeger": ("jaeger", [jaeger()], None),
    "langfuse": ("langfuse", [langfuse()], None),
    "inspect": ("inspect", [inspect_log()], False),
    "chat": ("chat", [{"messages": messages(), "model": MODEL, "reward": 0}], False),
    "gemini call": ("chat", [gemini_call()], None),
    "claude-code": ("claude-code", claude_code(), None),
    "codex": ("codex", codex(), None),
    "gemini-cli": ("gemini-cli", [GEMINI | {"messages": gemini_messages(again=False)}], None),
    "gemini-cli lines": (
        "gemini-cli",
        [GEMINI, *gemini_messages(again=True), {"$set": {"summary": "a"}}],
        None,
    ),
    "opencode": ("opencode", [opencode()], None),
    "openhands": ("openhands", openhands(), None),
    "openhands sdk": ("openhands", [openhands_sdk()], False),
    "atif": ("atif", [atif()], None),
    "swe-agent": ("swe-agent", [swe_agent()], None),
    "mini-swe-agent": ("swe-agent", [mini_swe_agent()], None),
    "deepeval": ("deepeval", [deepeval()], False),
    "agentdojo": ("agentdojo", [DOJO | {"messages": messages(), "utility": False, "security": True}], False),
}
# These record a verdict, and no run.
RESULTS = {
    "terminal-bench": (
        "terminal-bench",
        [{"results": [TRIAL | {"is_resolved": False}], "resolved_ids": []}],
        False,
    ),
    "swe-bench": ("swe-bench", [{"resolved_ids": [], "unresolved_ids": ["dates-1"]}], False),
    "harbor": (
        "atif",
        [{"trial_name": "t", "task_name": "d", "verifier_result": {"rewards": {"reward": 0}}}],
        False,
    ),
    "score": ("score", [{"instance_id": "dates-1", "resolved": False}], False),
}
