import pytest

from openworld.operators.text.titles import MAX_LENGTH, make_title


@pytest.mark.parametrize(
    ("texts", "others", "title"),
    [
        (
            ["Can you export my account to PDF?", "I need to export my account", "PDF export of my account"],
            ["Close my account", "Is my account locked?", "Rename the account"],
            "export my account to PDF",
        ),
        (["refund order 8812 now", "refund order 9931", "refund order A-771, please"], [], "refund order"),
        (
            ["Réinitialiser le pare-feu", "je veux réinitialiser le pare-feu"],
            ["je veux un café"],
            "Réinitialiser le pare-feu",
        ),
        (["我想申请退款", "请帮我申请退款", "怎么申请退款"], ["请帮我查天气", "我想听音乐"], "申请退款"),
        (
            ["パスワードを忘れました", "パスワードの変更", "パスワードが違います"],
            ["天気を教えて"],
            "パスワードが違います",
        ),
        (
            ["أريد إلغاء الاشتراك", "كيف يمكنني إلغاء الاشتراك؟"],
            ["كيف يمكنني الدفع"],
            "كيف يمكنني إلغاء الاشتراك",
        ),
        (["please help with tax"] * 3, ["please help with visas"], "tax"),
        (["???"], [], "???"),
    ],
)
def test_a_title_is_the_phrase_that_sets_the_requests_apart(texts, others, title):
    assert make_title(texts, others) == title


def test_greetings_and_ids_are_left_out():
    texts = [
        f"Hi there! My user ID is {user}. I'd like to cancel my hotel booking, please."
        for user in ("ana_ruiz_1204", "bo_chen_77", "ana_ruiz_1204")
    ]
    assert make_title(texts, ["What is the weather like?"]) == "cancel my hotel booking"


def test_a_clause_is_not_cut_where_it_would_dangle():
    texts = [f"Add the new {thing} to the roster" for thing in ("nurse", "driver", "cook")]
    assert make_title(texts, ["Print the roster"]) == "Add the new nurse to the roster"


def test_a_question_is_preferred_to_the_story_before_it():
    texts = [
        f"Our warehouse stocks crates, pallets and {thing}. How much shelf space is left?"
        for thing in ("drums", "sacks", "reels")
    ]
    assert make_title(texts, []) == "How much shelf space is left"


def test_requests_without_words_are_quoted_whole():
    assert make_title(["(6 + 2) * 6 =", "6 - (1 * 6) =", "6 * 6 ="], ["hello"]) == "(6 + 2) * 6 ="


def test_a_broad_group_is_named_by_terms_that_its_requests_share():
    terms = ["security deposit"] * 4 + ["landlord"] * 3 + ["eviction"] * 3
    texts = [
        f"Suppose that there is something we did not think of at first, regarding the {term} in case {n}"
        for n, term in enumerate(terms)
    ]
    assert make_title(texts, ["Is it the case that it rains?"]) == "security deposit, eviction, landlord"


def test_requests_that_share_nothing_get_the_opening_of_the_most_typical():
    texts = [
        "Hello! A farmer sold a tractor to a neighbour, who paid with a cheque that the bank refused.",
        "Two sisters inherited an orchard",
        "Is this contract void?",
    ]
    assert make_title(texts, []) == "A farmer sold a tractor to a neighbour, who paid with a cheque…"


@pytest.mark.parametrize(
    "text", ["x" * 400, "語" * 400, "1 + " * 100, "please " * 50, 'say "cheese" now', "to\nthe\n(", "a. b"]
)
def test_any_text_gives_one_short_line_that_can_be_quoted(text):
    title = make_title([text] * 3, [])
    assert 0 < len(title) <= MAX_LENGTH
    assert not {'"', "\n"} & set(title)
