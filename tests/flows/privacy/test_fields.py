import pytest

from openworld.flows.privacy import Redactor
from openworld.schemas.config import PrivacyConfig
from openworld.schemas.outcome import Step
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
