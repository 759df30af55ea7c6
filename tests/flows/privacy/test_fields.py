import pytest

from openworld.flows.privacy import Redactor
from openworld.schemas.config import PrivacyConfig
from openworld.schemas.knowledge import ContextKnowledge, Knowledge, Report
from openworld.schemas.outcome import Step
from openworld.schemas.pattern import Contradiction, Detour, Instance, Learned, Pattern, PatternType, Stance
from openworld.schemas.time import utc
from tests.operators.world import outcome


def kept(privacy=None, **fields):
    return Redactor(privacy or PrivacyConfig()).record(outcome(1, **fields))


def test_answers_steps_and_attributes_are_redacted():
    mail = "ann@example.com"
    step = Step("send", f'{{"to": "{mail}", "password": "hunter2hunter2"}}', f"{mail} bounced")
    run = kept(
        response=f"Sent to {mail}", steps=(step,), attributes={"by": mail, "password": "hunter2hunter2"}
    )
    assert run.response == "Sent to [email]"
    assert run.steps == (Step("send", '{"to": "[email]", "password": "[secret]"}', "[email] bounced"),)
    assert [value.partition("-")[0] for value in run.attributes.values()] == ["email", "secret"]


def test_a_cut_leaves_no_half_of_an_address():
    assert "ann" not in kept(response="x " * 995 + "ann.lee@example.com and more").response


@pytest.mark.parametrize("redact", [True, False])
def test_a_long_run_is_cut_to_the_stated_bounds(redact):
    error = "Traceback" + " line" * 500 + "\nKeyError: total"
    steps = tuple(Step(f"tool{number}", "a " * 400, error) for number in range(130))
    attributes = {f"key{number}": "v " * 100 for number in range(30)} | {"model": "small"}
    run = kept(PrivacyConfig(redact=redact), response="word" * 900, steps=steps, attributes=attributes)
    assert len(run.response) == 2_000
    assert [step.tool for step in run.steps] == [f"tool{n}" for n in (*range(50), *range(80, 130))]
    assert (len(run.steps[0].arguments), len(run.steps[0].error)) == (500, 1_000)
    assert run.steps[0].error.endswith("KeyError: total")
    assert (len(run.attributes), run.attributes["model"], len(run.attributes["key0"])) == (16, "small", 120)


@pytest.mark.parametrize("privacy", [PrivacyConfig(), PrivacyConfig(redact=False, keep_content=False)])
def test_no_field_of_an_imported_pattern_keeps_an_address(privacy):
    mail, now = "ann@example.com", utc(0)
    said = {"claim": mail, "user_id": mail}
    pattern = Pattern(
        **dict.fromkeys(("id", "slug", "context_hash"), "p"),
        **dict.fromkeys(("title", "topic", "phrase"), mail),
        **dict.fromkeys(("users", "exceptions", "examples", "tools", "repeated_tools"), (mail,)),
        type=PatternType.CORRECTION,
        status=Stance.OBSERVED,
        occurrences=1,
        session_count=1,
        general=False,
        last_seen=now,
        instance=Instance(**said, request=mail, response=mail, tools=(mail,), related=(mail,)),
        contradictions=(Contradiction(**said, time=now, pattern_id="q"),),
        detour=Detour(mail, 1, 1),
    )
    known = Knowledge(reports={"eu": Report(1, patterns=frozenset([Learned(pattern, b"")]))})
    imported = Redactor(privacy).knowledge(ContextKnowledge({"owner": mail}, 2, known))
    assert ("response='[email]'" in repr(imported)) is privacy.keep_content
    assert "example.com" not in repr(imported)
    assert "title='[email]'" in repr(imported)
