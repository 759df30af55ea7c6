import pytest

from openworld.operators.text.languages import language_of, languages_of
from openworld.operators.text.titles import make_title, still_fits

GERMAN = ["Bitte lösche den Wecker für morgen", "Lösche den Wecker am Montag", "Kannst du den Wecker löschen"]
ENGLISH = ["please cancel my alarm", "cancel the alarm for tomorrow"]


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("how do I reset my password", "en"),
        ("WIE WIRD DAS WETTER\nMORGEN IN BERLIN", "de"),
        ("请帮我取消明天早上的闹钟", "zh"),
        ("أريد حجز طاولة في مطعم", "ar"),
        ("git status", None),
        ("", None),
    ],
)
def test_a_language_is_named_only_where_it_is_clear(text, language):
    assert language_of(text) == language


def test_a_groups_languages_come_commonest_first_without_a_stray_one():
    assert languages_of([*ENGLISH, *GERMAN, "请帮我取消明天早上的闹钟"]) == ["de", "en"]


def test_a_title_is_in_the_commonest_language():
    assert "Wecker" in make_title([*ENGLISH, *GERMAN], ["what is the weather", "Wie wird das Wetter morgen"])
    assert still_fits("cancel my alarm", [*ENGLISH, *GERMAN])
    assert not still_fits("cancel my alarm", [*ENGLISH, *GERMAN * 2])


def test_a_title_in_no_known_language_does_not_fit_a_group_of_several():
    assert still_fits("Wecker", ["Wecker", *ENGLISH[:1]])
    assert not still_fits("sveglia", ["sveglia", *ENGLISH, *GERMAN])
