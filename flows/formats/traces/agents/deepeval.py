"""DeepEval's test runs. Each test case is one run, and its own `success` is the verdict."""

from collections.abc import Iterator

from openworld.flows.formats.outcomes import Reading
from openworld.flows.formats.traces.run import Run
from openworld.flows.formats.traces.values import Fields, fields_of, first, name_of, objects_of

_CASES = ("testCases", "conversationalTestCases")


def matches(document: Fields) -> bool:
    return any(isinstance(_test_run(document).get(key), list) for key in _CASES)


def read(document: Fields, reading: Reading) -> Iterator[Run]:
    test_run = _test_run(document)
    for case in (case for key in _CASES for case in objects_of(test_run.get(key))):
        run = Run(
            part=f"test case {name_of(case, 'name')}",
            case=case,
            success=case.get("success"),
            scores=None
            if isinstance(case.get("success"), bool) and not reading.config.failure.score
            else case.get("metricsData"),
            seconds=case.get("completionTime"),
            release=test_run.get("identifier"),
            model=fields_of(test_run.get("hyperparameters")).get("model"),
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


def _test_run(document: Fields) -> Fields:
    return fields_of(document.get("testRunData")) or document
