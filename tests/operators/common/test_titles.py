import pytest

from openworld.operators.common.titles import make_title


@pytest.mark.parametrize(
    ("texts", "others", "title"),
    [
        (
            ["Can you export my account to PDF?", "I need to export my account", "PDF export of my account"],
            ["Close my account", "Is my account locked?", "Rename the account"],
            "PDF export",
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
            "パスワード",
        ),
        (["أريد إلغاء الاشتراك", "كيف يمكنني إلغاء الاشتراك؟"], ["كيف يمكنني الدفع"], "إلغاء الاشتراك"),
        (["???"], [], "???"),
    ],
)
def test_a_title_is_the_phrase_that_sets_the_requests_apart(texts, others, title):
    assert make_title(texts, others) == title
