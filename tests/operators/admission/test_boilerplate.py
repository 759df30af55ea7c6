import pytest

from openworld.operators.admission import boilerplate
from openworld.operators.admission.boilerplate import Boilerplate

RULES = " ".join(f"Always follow house rule {a}{b} when you answer." for a in "abcdefgh" for b in "klmnopqr")
REQUESTS = ["reset my password", "where is the invoice", "cancel that order", "book us a meeting room"]


@pytest.mark.parametrize(
    "template",
    [
        RULES + " Request: {request}",
        "{request}\n--\n" + RULES,
        RULES + " Today is 2026-03-0{n}, ticket T-{n}7. " + RULES + " {request} " + RULES,
    ],
    ids=["before", "after", "around, with figures that vary"],
)
def test_a_shared_passage_is_taken_out_once_three_requests_have_it(template):
    learner = Boilerplate()
    gists = [learner.strip(template.format(request=text, n=n)) for n, text in enumerate(REQUESTS)]
    assert gists[2:] == REQUESTS[2:]


def test_a_popular_request_is_not_mistaken_for_the_template():
    learner = Boilerplate()
    for text in [
        *REQUESTS,
        *(f"reset my password {ending}" for ending in ("right now", "for me", "if you can")),
    ]:
        gist = learner.strip(f"{RULES} {text}")
    assert gist == "reset my password if you can"


def test_one_long_request_stays_whole_however_often_it_comes():
    learner = Boilerplate()
    texts = [f"{RULES} Ticket {n}." for n in range(20)] + [f"{RULES} Ticket 1. Please hurry up."]
    assert [learner.strip(text) for text in texts] == texts


def test_one_long_request_stays_whole_behind_any_greeting():
    learner = Boilerplate()
    texts = [
        f"{greeting} {RULES}" for greeting in ("can you", "hello, please", "hi, I need you to", "could you")
    ]
    assert [learner.strip(text) for text in texts] == texts


def test_a_short_turn_of_phrase_stays():
    learner = Boilerplate()
    texts = [f"Hello there, could you please help me to {request}" for request in REQUESTS]
    assert [learner.strip(text) for text in texts] == texts


def test_the_template_outlasts_a_flood_of_one_offs_in_bounded_memory(monkeypatch):
    monkeypatch.setattr(boilerplate, "MAX_SHINGLES", 1_000)
    learner = Boilerplate()
    for n in range(200):
        request = " ".join(chr(0x3B1 + n % 20) + chr(0x3B1 + n // 20) + chr(0x3B1 + k) for k in range(20))
        gist = learner.strip(f"{RULES} {request}")
    assert gist == request
    assert len(learner.counts) < 1_500


def test_a_cut_inside_a_request_is_marked():
    learner = Boilerplate()
    gists = [learner.strip(f"{text} {RULES} thank{'s' * n} {'x' * n}y") for n, text in enumerate(REQUESTS)]
    assert gists[2] == f"{REQUESTS[2]} … thankss xxy"
