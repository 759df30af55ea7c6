"""Harbor's trajectories (ATIF), and the `result.json` that holds each trial's verdict."""

import re
from collections.abc import Iterator
from pathlib import PurePath

from openworld.flows.formats.outcomes import Reading
from openworld.flows.formats.traces.content import task_in, text_of
from openworld.flows.formats.traces.run import Run
from openworld.flows.formats.traces.scores import benchmark_verdict, read_verdict
from openworld.flows.formats.traces.values import Fields, fields_of, first, name_of, objects_of
from openworld.schemas.records import Record

_FUNCTION = re.compile(r"<function=([\w-]+)>")


def matches(document: Fields) -> bool:
    is_result = document.keys() >= {"trial_name", "task_name", "verifier_result"}
    return is_result or "n_total_trials" in document or str(document.get("schema_version")).startswith("ATIF")


def read(document: Fields, reading: Reading) -> Iterator[Run | Record]:
    if "steps" not in document:  # a trial's result, or a job's totals
        rewards = fields_of(document, "verifier_result", "rewards")
        verdict = read_verdict(rewards, reading.config.failure, reading.scales)
        if verdict is not None or document.get("exception_info"):
            yield benchmark_verdict(name_of(document, "trial_name"), bool(verdict), reading)
        return
    agent, path = fields_of(document, "agent"), PurePath(reading.origin.source)
    trial = path.parent.parent.name if path.match("agent/trajectory*.json") else None
    times = [step["timestamp"] for step in objects_of(document.get("steps")) if step.get("timestamp")]
    run = Run(
        id=trial or first(document, "trajectory_id", "session_id"),
        release=" ".join(filter(None, (name_of(agent, "name"), name_of(agent, "version")))),
        model=agent.get("model_name"),
        metadata=document.get("extra"),
        **dict(zip(("timestamp", "ended_at"), times[:1] + times[-1:], strict=False)),
    )
    run.count(document.get("final_metrics"))
    _take_steps(document, run, is_main=True)
    yield run


def _take_steps(trajectory: Fields, run: Run, *, is_main: bool) -> None:
    """A subagent's steps follow the call that started it."""
    listed = objects_of(trajectory.get("subagent_trajectories"))
    helpers = {name_of(each, "trajectory_id"): each for each in listed}
    for step in objects_of(trajectory.get("steps")):
        run.agent, said = name_of(fields_of(trajectory, "agent"), "name"), text_of(step.get("message"))
        if step.get("source") == "user" and is_main and not (run.turns and step.get("is_copied_context")):
            run.user(task_in(said))
        elif step.get("source") == "agent" and not step.get("is_copied_context"):
            run.assistant(said if is_main else None)
            run.about["model"] = run.about["model"] or step.get("model_name")
            for result in _take_calls(step, said, run):
                for reference in objects_of(result.get("subagent_trajectory_ref")):
                    _take_steps(helpers.pop(name_of(reference, "trajectory_id"), {}), run, is_main=False)


def _take_calls(step: Fields, said: str, run: Run) -> list[Fields]:
    """Return their results."""
    calls = objects_of(step.get("tool_calls"))
    results = objects_of(fields_of(step, "observation").get("results"))
    for call in calls:
        run.call(call.get("function_name"), call.get("arguments"), call.get("tool_call_id"))
    if results and not calls:  # the model wrote its command as text
        run.call(found[1] if (found := _FUNCTION.search(said)) else "command", said)
    for result in results:
        extra = fields_of(result.get("extra") or step.get("extra"))
        failed = first(extra, "is_error", "tool_result_is_error") is True or None
        id_, code = result.get("source_call_id"), extra.get("exit_code")
        run.result(result.get("content"), id_, failed=failed, code=code)
    return results
