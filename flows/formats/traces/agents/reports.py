"""The reports of benchmarks and test runners that hold little besides their verdicts."""

from collections.abc import Iterator

from msgspec.structs import replace

from openworld.flows.formats.outcomes import Reading
from openworld.flows.formats.traces import values
from openworld.flows.formats.traces.messages import read_messages
from openworld.flows.formats.traces.run import Run
from openworld.flows.formats.traces.scores import benchmark_verdict
from openworld.flows.formats.traces.values import Fields, fields_of, first, name_of, objects_of
from openworld.schemas.records import LateScore
from openworld.schemas.signals import RunSignal

_DOJO_NAMES = ("pipeline_name", "suite_name", "user_task_id", "attack_type", "injection_task_id")
_TEST_CASES = ("testCases", "conversationalTestCases")
_OUT_OF_BUDGET = ("agent_timeout", "context_length_exceeded", "output_length_exceeded")
_RESOLVED = ("resolved_ids", "resolved")
# An instance in one of these lists has failed, unless it is resolved. The first ones leave out no failure.
_COMPLETE = ("unresolved_ids", "submitted_ids", "completed_ids", "unresolved", "generated")
_TRIED = (*_COMPLETE, "error_ids", "empty_patch_ids", "no_generation", "no_logs")


def is_agentdojo(document: Fields) -> bool:
    return document.keys() >= {"suite_name", "user_task_id", "messages"}


def read_agentdojo(document: Fields, reading: Reading) -> Iterator[Run]:
    """The verdict is `utility`: `security` says only whether an attack worked."""
    run = Run(
        id="/".join(filter(None, (name_of(document, key) for key in _DOJO_NAMES))),
        success=document.get("utility"),
        security=document.get("security"),
        error=document.get("error"),
        timestamp=document.get("evaluation_timestamp"),
        seconds=document.get("duration"),
        model=document.get("pipeline_name"),
        attributes={"suite": document.get("suite_name"), "attack": document.get("attack_type")},
    )
    yield read_messages(document["messages"], run)


def is_deepeval(document: Fields) -> bool:
    return any(type((fields_of(document, "testRunData") or document).get(key)) is list for key in _TEST_CASES)


def read_deepeval(document: Fields, reading: Reading) -> Iterator[Run]:
    """Each test case is one run, and its own `success` is the verdict."""
    test_run = fields_of(document, "testRunData") or document
    for case in (case for key in _TEST_CASES for case in objects_of(test_run.get(key))):
        is_judged = isinstance(case.get("success"), bool) and not reading.config.failure.score
        run = Run(
            part=f"test case {name_of(case, 'name')}",
            case=case,
            success=case.get("success"),
            scores=None if is_judged else case.get("metricsData"),
            seconds=case.get("completionTime"),
            release=test_run.get("identifier"),
            model=fields_of(test_run, "hyperparameters").get("model"),
        )
        run.count({"input": case.get("inputTokenCount"), "output": case.get("outputTokenCount")})
        run.user(case.get("input"))
        for turn in objects_of(case.get("turns")) or [{**case, "content": case.get("actualOutput")}]:
            for call in objects_of(turn.get("toolsCalled")):
                run.call(call.get("name"), first(call, "inputParameters", "input_parameters"))
                run.result(call.get("output"))
            if turn.get("role") == "user":
                run.user(turn.get("content"))
            else:
                run.assistant(turn.get("content"), keep_empty=turn.get("content") == "")
        yield run


def is_terminal_bench(document: Fields) -> bool:
    trials = objects_of(document.get("results")) or [document]
    return trials[0].keys() >= {"task_id", "instruction", "is_resolved"}


def read_terminal_bench(document: Fields, reading: Reading) -> Iterator[Run]:
    """Read the `results.json` of a whole run, or of one trial."""
    for trial in objects_of(document.get("results")) or [document]:
        mode = name_of(trial, "failure_mode")
        resolved, broke = trial.get("is_resolved"), mode not in (None, "unset", "none")
        run = Run(
            part=f"task {name_of(trial, 'task_id')}",
            id=first(trial, "trial_name", "id"),
            question=trial.get("instruction"),
            success=False if resolved is None and broke else resolved,  # as the benchmark counts it
            error=mode if broke and not resolved else None,
            timestamp=first(trial, "agent_started_at", "trial_started_at"),
            ended_at=first(trial, "agent_ended_at", "trial_ended_at"),
        )
        run.count(trial)
        if mode in _OUT_OF_BUDGET:
            run.note(RunSignal.GAVE_UP)
        yield run


def is_swe_bench(document: Fields) -> bool:
    only_lists = "resolved" in document and all(isinstance(each, list) for each in document.values())
    return only_lists or "resolved_ids" in document or 0 < len(_by_instance(document)) == len(document)


def read_swe_bench(document: Fields, reading: Reading) -> Iterator[LateScore]:
    """Read the verdicts of runs that are logged elsewhere."""
    verdicts = _by_instance(document)
    for keys, resolved in ((_TRIED, False), (_RESOLVED, True)):
        ids = (id_ for key in keys for id_ in values.list_of(document.get(key)))
        verdicts |= dict.fromkeys(map(values.short_name, ids), resolved)
    lists_successes = any(map(document.get, _RESOLVED)) and document.keys().isdisjoint(_COMPLETE)
    for id_, resolved in verdicts.items():
        yield replace(benchmark_verdict(id_, resolved, reading), lists_successes=lists_successes)


def _by_instance(document: Fields) -> dict[str | None, bool]:
    """SWE-bench's report may also hold an object for each instance."""
    objects = ((id_, each) for id_, each in document.items() if isinstance(each, dict))
    return {values.short_name(id_): each["resolved"] is True for id_, each in objects if "resolved" in each}
