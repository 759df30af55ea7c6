from openworld.flows.privacy.stored_text import StoredText
from openworld.schemas.config import PrivacyConfig


def upgraded(plain, **privacy):
    stored = StoredText(PrivacyConfig(**privacy))
    return stored.rewrite(stored.rewrite(plain))


def test_a_secret_goes_from_a_title_that_lacks_the_words_that_gave_it_away():
    old = {"title": "pzt81abq login", "members": [[7, "login with mysql -pZt81abQ"]], "other": "login 2024a1"}
    new = {
        "title": "[secret] login",
        "members": [[7, "login with mysql -p[secret]"]],
        "other": "login 2024a1",
    }
    assert upgraded(old) == new


def test_counts_add_up_where_two_keys_become_one():
    old = {("error", "sshpass -p abc123 failed"): 2, ("error", "sshpass -p xyz789 failed"): 3}
    assert upgraded(old) == {("error", "sshpass -p [secret] failed"): 5}


def test_an_attribute_s_name_gives_its_value_away():
    old = {"attributes": {"authorization": "Zt81abQ4x", "model": "small"}}
    assert upgraded(old) == {"attributes": {"authorization": "[secret]", "model": "small"}}


def test_ids_contexts_and_bytes_stay():
    old = {
        "context": {"card": "no 4111111111111111"},
        "rows": [["4111111111111111", b"password=x", 1.5, None]],
    }
    assert upgraded(old) == old


def test_nothing_changes_with_redaction_off_and_own_patterns_reach_no_old_text():
    assert upgraded(["password=swordfish"], redact=False) == ["password=swordfish"]
    assert upgraded(["task_failed"], patterns=("fail",)) == ["task_failed"]
