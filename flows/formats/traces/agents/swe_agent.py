"""The trajectories of SWE-agent and mini-swe-agent, in which a command's output comes as the user's turn."""

import re
from collections.abc import Iterator
from pathlib import PurePath

from openworld.flows.formats.outcomes import Reading
from openworld.flows.formats.traces.content import task_in, text_of
from openworld.flows.formats.traces.messages import read_messages
from openworld.flows.formats.traces.run import Run
from openworld.flows.formats.traces.values import Fields, fields_of, first, merged, name_of, objects_of
from openworld.schemas.signals import RunSignal

_COMMAND = re.compile(r"```(?:mswea_bash_command|bash)\s*\n(.*?)\n```", re.DOTALL)
_GAVE_UP = re.compile(r"exit_(?:cost|context|forfeit|format|total)|early_exit|LimitsExceeded|TimeExceeded")
_OWN_TOOLS = """open goto create edit insert submit scroll_up scroll_down find_file search_dir search_file
    filemap str_replace_editor set_cursors decompile disassemble connect_start connect_sendline
    exit_forfeit""".split()  # noqa: SIM905


def matches(document: Fields) -> bool:
    if str(document.get("trajectory_format")).startswith("mini-swe-agent"):
        return True
    marked = any(message.keys() >= {"role", "agent"} for message in objects_of(document.get("history"))[:1])
    has_ended = "exit_status" in fields_of(document, "info")
    return marked or (has_ended and bool(first(document, "history", "messages")))


def read(document: Fields, reading: Reading) -> Iterator[Run]:
    info = fields_of(document, "info")
    model = fields_of(info, "config", "model") or fields_of(document, "replay_config", "agent", "model")
    run = Run(**merged(_place(reading), {"model": first(model, "model_name", "name")}, document))
    run.about["id"] = first(document, "instance_id") or run.about.get("id")
    run.count(info.get("model_stats"))
    for message in objects_of(first(document, "history", "messages")):
        if not message.get("is_demo") and message.get("role") != "system":
            _take(message, run)
    # The history leaves out the last output.
    steps = objects_of(document.get("trajectory"))
    if steps and run.steps and not run.answered:
        run.result(steps[-1].get("observation"), failed=False)
    if _GAVE_UP.search(status := name_of(info, "exit_status") or ""):
        run.note(RunSignal.GAVE_UP)
    elif status and status.lower() != "submitted":
        run.error = status
    yield run


def _place(reading: Reading) -> Fields:
    """Files lie in EXPERIMENT/[trajs/][ID/]ID.traj. Experiments share instances, so each is a release."""
    path = PurePath(reading.origin.source)
    name, is_named, _ = path.name.partition(".traj")
    folder = next((each.name for each in path.parents if each.name not in (name, "trajs")), None)
    return {"id": name, "release": folder} if is_named else {}


def _take(message: Fields, run: Run) -> None:
    extra, content = fields_of(message, "extra"), message.get("content")
    reply = fields_of(extra, "response")
    run.count(reply.get("usage") or message.get("usage"))
    run.about["timestamp"] = run.about.get("timestamp") or extra.get("timestamp") or reply.get("created")
    if not run.turns:
        run.user(task_in(content))
    elif message.get("tool_calls") or "role" not in message:  # the model called tools in its own way
        read_messages(message.get("output") if message.get("object") == "response" else message, run)
    elif message["role"] == "assistant":
        run.agent, text = name_of(message, "agent"), text_of(content)
        run.assistant(message.get("thought") or _COMMAND.sub("", text))
        if action := text_of(message.get("action")):
            run.call(word if (word := action.split()[0]) in _OWN_TOOLS else "bash", action)
        elif "action" not in message:
            listed = [each.get("command") for each in objects_of(extra.get("actions"))]
            for command in listed or _COMMAND.findall(text)[:1]:
                run.call("bash", command)
    elif message["role"] != "exit":
        run.result(content, message.get("tool_call_id"), code=extra.get("returncode"))
