import json

import pytest

from openworld.flows.formats.traces.documents import recognise
from openworld.schemas.errors import BadRecordError
from openworld.schemas.outcome import Correction, Learning
from tests.flows.formats.traces.samples import ASK, START, only, said

SYSTEM = {"role": "system", "content": "You arrange deliveries."}
OPENAI = [
    SYSTEM,
    {"role": "user", "content": [{"type": "text", "text": ASK}, {"type": "image_url", "image_url": {}}]},
    {
        "role": "assistant",
        "content": None,
        "tool_calls": [{"type": "function", "function": {"name": "move"}}],
    },
    {"role": "tool", "content": "Error: no slot"},
]
RESPONSES = [
    {"type": "message", "role": "user", "content": [{"type": "input_text", "text": ASK}]},
    {"type": "function_call", "name": "move", "arguments": "{}"},
    {"type": "function_call_output", "output": json.dumps({"error": {"message": "Error: no slot"}})},
]
ANTHROPIC = [
    {"role": "user", "content": f"<system-reminder>It is Monday.</system-reminder>{ASK}"},
    {"role": "assistant", "content": [{"type": "thinking"}, {"type": "tool_use", "name": "move"}]},
    {"role": "user", "content": [{"type": "tool_result", "is_error": True, "content": "Error: no slot"}]},
]


@pytest.mark.parametrize("messages", [OPENAI, RESPONSES, ANTHROPIC])
def test_each_vendors_messages_are_read_and_a_verdict_beats_a_tool_error(messages):
    outcome = only({"messages": messages, "reward": 1.0})
    assert (outcome.text, outcome.tools) == (ASK, ("move",))
    assert (outcome.success, outcome.error) == (True, "Error: no slot")


@pytest.mark.parametrize(
    "document",
    [
        said(ASK),
        {"traj": said(ASK)},
        {"whatever": said(ASK)},
        {"messages": json.dumps(said(ASK))},
        {"request": {"messages": said(ASK)}, "response": {"choices": [{"message": said("", "Done")[1]}]}},
        {"conversations": [{"from": "human", "value": ASK}, {"from": "gpt", "value": "Done"}]},
    ],
)
def test_messages_are_found_under_any_key(document):
    assert only(document).text == ASK


@pytest.mark.parametrize(
    "opening",
    [
        "Hi there!",
        "Good morning, how are you today?",
        "4471-0092",
        "Hello, my account number is AC-20931.",
        "My name is Dana Whitfield and my email is dana@example.com",
        "Hey, I need some help please",
        "你好",
    ],
)
def test_a_turn_with_no_request_is_passed_over(opening):
    assert only(said(opening, "How can I help?", ASK, "Shall I?", "Yes please")).text == ASK


@pytest.mark.parametrize(
    "opening", ["Refund", "Hi, where is order 4471?", "配達を金曜日に変更して", "[urgent] cancel"]
)
def test_a_short_request_is_kept(opening):
    assert only(said(opening, "Done. Anything else?", ASK)).text == opening


def test_a_vague_opening_is_followed_to_the_request():
    vague, wish = "I need help with my delivery", "I'd like it on Friday instead"
    talk = said(vague, "Your order id?", "I lost my order number. Can you look it up?", "Found it.", wish)
    assert only(talk).text == f"{vague}\n{wish}"


def test_a_greeting_is_the_text_when_nothing_else_was_said():
    assert only(said("Hello", "Hi!")).text == "Hello"
    with pytest.raises(BadRecordError, match="no text from the user"):
        only([SYSTEM])


@pytest.mark.parametrize(
    ("reply", "accepted"),
    [
        ("Perfect, thanks!", True),
        ("Looks good", True),
        ("Much better.", True),
        ("Right, thank you", True),
        ("Better make it Sunday", None),
        ("That's still wrong.", False),
        ("Thanks, but it is late", None),
        ("Hm", None),
    ],
)
def test_an_explicit_correction_is_kept_with_its_fate(reply, accepted):
    outcome = only(said(ASK, "Moved to Monday.", "No, I meant Friday.", "Moved to Friday.", reply))
    assert outcome.correction == Correction("No, I meant Friday.", "Moved to Friday.", accepted)


@pytest.mark.parametrize(
    "turn",
    ["Actually, make it shorter.", "Please use British spelling instead.", "Don't use emojis.", "Too long."],
)
def test_a_redirection_is_a_correction_unless_it_answers_a_question(turn):
    assert only(said(ASK, "Here it is.", turn, "Done.", "Thanks")).correction.text == turn
    assert only(said(ASK, "Any wishes?", turn, "Done.", "Thanks")).correction is None


def test_saying_no_is_not_a_correction():
    assert only(said(ASK, "With insurance?", "No, I don't want any.", "Done.", "Thanks")).correction is None


def test_the_fields_beside_the_messages_are_kept():
    beside = {"id": 7, "created_at": START, "learning": {"id": "l1"}, "context": {"tenant": "acme"}}
    outcome = only({"messages": said(ASK), "metadata": {"user_id": "u1", "session_id": "s1"}, **beside})
    assert (outcome.id, outcome.time, outcome.user_id, outcome.session_id) == ("7", START, "u1", "s1")
    assert (outcome.learning, outcome.context) == (Learning("l1"), {"tenant": "acme"})


def test_an_outcome_record_is_left_to_its_own_reader():
    assert recognise({"text": ASK, "messages": said(ASK)}) is None
