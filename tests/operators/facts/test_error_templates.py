import random

import pytest

from openworld.operators.facts.error_templates import MAX_FAMILIES, MAX_TEMPLATES, SETTLED, ErrorTemplates
from openworld.operators.migrations import to_v2
from openworld.operators.state import snapshots
from openworld.operators.state.users import User
from openworld.operators.text.errors.masking import TEMPLATE_LENGTH, error_template
from openworld.schemas.base import digest
from tests.operators.world import World, member

PYTHON = 'Traceback (most recent call last):\n  File "a.py", line 3, in f\n    g()\n    ^^^\n'
CHAINED = "\n\nDuring handling of the above exception, another exception occurred:\n\n"


@pytest.mark.parametrize(
    ("error", "template"),
    [
        ("HTTP 401 for request 8f3a2b91", "HTTP 401 for request #"),
        (
            "429 Too Many Requests: 200 tokens, retry in 120 s",
            "429 Too Many Requests: # tokens, retry in # s",
        ),
        ("order 404 not found", "order # not found"),
        ("total price is 500, but paid 403", "total price is #, but paid #"),
        ("rates-api returned 503", "rates-api returned 503"),
        ("ORA-00942: no such table", "ORA-00942: no such table"),
        ("no seats on flight HAT290", "no seats on flight #"),
        ("got 503 from rates", "got 503 from rates"),
        ("cart.locked", "cart.locked"),
        ("search failed (timeout, retrying)", "search failed (timeout, retrying)"),
        ("Command '['sh', '-c', 'go']' gave exit status 2.", "Command # gave exit status 2."),
        ("ValidationError: 503 is more than 10", "ValidationError: # is more than #"),
        ("xml.etree.ElementTree.ParseError: bad tag", "ParseError: bad tag"),
        ("exit code 2 from s3", "exit code 2 from s3"),
        ("bad zip code 90210", "bad zip code #"),
        ("no job 550e8400-e29b-41d4-a716-446655440000", "no job #"),
        ("client oak-7 can't read /srv/oak/a.pdf", "client # can't read #"),
        ("no answer from db.example.com:5432 or https://example.com/a?b=c.", "no answer from #."),
        ("ada@example.com left on Monday, 3 May 2024 10:00 UTC", "# left on #"),
        ('[Errno 2] No such file: "Ada\'s notes"', "[Errno 2] No such file: #"),
        ("bad items ['a', ['b', 2]] in {'message': 'hello there'}", "bad items # in #"),
        ("denied for user=ada code=no_plan", "denied for user=# code=no_plan"),
        ("User Emma Johnson not found", "User # not found"),
        ("Invalid token: expired", "Invalid token: expired"),
        ("no such table: orders", "no such table: #"),
        ("Client error '404 Not Found' for url 'http://a/b'", "Client error 404 Not Found for url #"),
        ("ValueError('the cart is empty')", "ValueError(the cart is empty)"),
        ("订单 123456 不存在", "订单 # 不存在"),
        ("订单123456不存在", "订单#不存在"),
    ],
)
def test_an_error_keeps_its_codes_and_loses_its_values(error, template):
    assert error_template(error) == template
    assert error_template(template) == template


@pytest.mark.parametrize(
    ("error", "template"),
    [
        (f"{PYTHON}KeyError: 'total'{CHAINED}{PYTHON}shop.CartError: no cart 7", "CartError: no cart #"),
        (f"Tool failed:\n{PYTHON}ValueError: too heavy\nsee the manual", "ValueError: too heavy"),
        (
            "java.lang.RuntimeException: job\n\tat A.b(A.java:1)\n"
            "Caused by: java.io.IOException: disk full\n\t... 3 more",
            "IOException: disk full",
        ),
        (
            "/app/a.js:3\n  f(x)\n  ^\n\nTypeError: f is not a function\n    at g (a.js:3:1)",
            "TypeError: # is not a function",
        ),
        ("starting\npanic: index out of range [5]\n\ngoroutine 1 [running]:", "panic: index out of range #"),
        (
            '{\n "error": {\n  "code": 503,\n  "message": "Busy",\n  "status": "UNAVAILABLE"}}',
            "code 503: UNAVAILABLE: Busy",
        ),
        (
            "Error code: 429 - {'type': 'error', "
            "'error': {'type': 'rate_limit_error', 'message': 'Wait 20s'}}",
            "Error code: 429 - rate_limit_error: Wait #",
        ),
        ('{"error": {"message": "No such order \\"a b\\" in the sh', "No such order # in the sh"),
        ("<html>\n<head><title>502 Bad Gateway</title></head><body>nginx</body></html>", "502 Bad Gateway"),
        ("<html><title>Oops</title><p>Error code: 403</p></html>", "Error code: 403"),
        (
            "ValidationError: 1 validation error for Email\nto\n"
            "  Field required [type=missing, input_value={}]",
            "ValidationError: Field required",
        ),
    ],
)
def test_the_line_that_names_the_error_is_taken(error, template):
    assert error_template(error) == template


def test_a_long_error_keeps_the_code_at_its_end():
    template = error_template("it went wrong and " * 20 + "the server said HTTP 503")
    assert template.endswith("… HTTP 503")
    assert len(template) <= TEMPLATE_LENGTH


@pytest.mark.parametrize(
    "piece", ["'", '{"a":', "<html><", "(a,", "[", "a.", "1 ", "\n", "\\", "Error: ", "A"]
)
def test_a_huge_error_gives_a_short_template(piece):
    assert 0 < len(error_template(piece * 200_000 + "x")) <= TEMPLATE_LENGTH


def quota(name):
    return f"the quota of team {name} is spent"


def test_a_place_with_three_different_words_is_masked():
    templates = ErrorTemplates()
    names = ["oak", "elm", "ash", "elm", "silver fir", "oak"]
    assert [templates.learn(quota(name)) for name in names] == [
        quota("oak"),
        quota("elm"),
        *[quota("#")] * 4,
    ]


def test_a_step_keeps_its_tool_under_the_learned_template():
    templates = ErrorTemplates()
    runs = [member(steps=[{"tool": "pay", "error": quota(name)}]) for name in ["oak", "elm", "ash"]]
    last = [templates.grouped(run) for run in runs][-1]
    assert ("error", quota("#")) in last.facts
    assert last.error_tools == ((quota("#"), "pay"),)


def test_a_gap_has_one_cause_for_an_error_with_many_names():
    world = World().routine()
    for name in [
        "oak",
        "elm",
        "ash",
        "fir",
        "yew",
        "box",
        "bay",
        "fig",
        "gum",
        "lime",
        "pine",
        "teak",
        "palm",
        "plum",
        "pear",
    ]:
        world.fail("invoices", 1, error=quota(name))
    assert [cause.value for cause in world.gap.causes] == [quota("#")]


def test_a_template_in_steady_use_keeps_its_text():
    templates = ErrorTemplates()
    for name in ["oak", *["elm"] * SETTLED, "ash"]:
        templates.learn(quota(name))
    assert templates.learn(quota("elm")) == quota("elm")


@pytest.mark.parametrize(
    ("form", "words"),
    [
        ("the call to the shop ended with HTTP {}", ["500", "502", "503", "504"]),
        ("the call to the shop raised {}", ["KeyError", "OSError", "ValueError", "ReadTimeout"]),
        ("the connection to the shop was {}", ["refused", "reset", "closed", "lost"]),
        ("{} not found in the database", ["Order", "Flight", "Customer", "Coupon"]),
        ("OperationalError: no such {}: #", ["table", "column", "function", "index"]),
        ("the {} # is sold out today", ["flight", "room", "seat", "car"]),
        ("bad {}", ["date", "amount", "address", "currency"]),
    ],
)
def test_errors_that_differ_in_meaning_stay_apart(form, words):
    templates, errors = ErrorTemplates(), [form.format(word) for word in words]
    assert [templates.learn(error) for error in errors] == errors


def test_learning_is_bounded_and_survives_a_snapshot():
    rng, steady, resumed = random.Random(1), ErrorTemplates(), ErrorTemplates()
    for n in range(1500):
        word = "".join(rng.choices("abc", k=4))
        error = rng.choice([quota(word), f"bad {word}", f"exit code {n}"])
        assert steady.learn(error) == resumed.learn(error)
        if n % 100 == 0:
            resumed = snapshots.decode(snapshots.encode(resumed), ErrorTemplates)
    assert len(steady.families) == MAX_FAMILIES
    assert max(map(len, steady.families.values())) == MAX_TEMPLATES


def test_a_forgotten_users_words_are_not_kept():
    templates = ErrorTemplates()
    for name in ["oak", "elm"]:
        templates.learn(quota(name), user_id=name)
    templates.forget(User([digest("oak")]))
    assert b"oak" not in snapshots.encode(templates)
    assert b"elm" in snapshots.encode(templates)


def test_stored_errors_of_version_1_become_todays_templates():
    stored = {"members": [[1, "error", [["error", "no column 'a' in #"], ["tool", "v2"]]]]}
    today = error_template("no column 'c' in 4f2a")
    assert to_v2.with_templates(stored) == {
        "members": [[1, "error", [["error", today], ["tool", "v2"]]]],
    }
