import pytest

from openworld.operators.text.releases import is_older


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ("1.9", "1.10"),
        ("v1.9.3", "1.10"),
        ("2.0-rc1", "2.0"),
        ("2.0.0-rc.9", "2.0.0-rc.10"),
        ("2.0b1", "2.0rc1"),
        ("2.0", "2.0.post1"),
        ("app@1.9", "App@1.10"),
        ("build-99", "build-100"),
        ("2.0-SNAPSHOT", "2.0"),
        ("1.9-9b01d4e", "1.10-3f9ac21"),
        ("v1.9-4-g9b01d4e", "v1.9-12-g3f9ac21"),
        ("r9", "r10"),
        ("2026-03-09", "2026-11-01"),
    ],
)
def test_releases_are_ordered_by_their_numbers(older, newer):
    assert (is_older(older, newer), is_older(newer, older)) == (True, False)


@pytest.mark.parametrize(("one", "other"), [("1.10", "1.10.0"), ("1.10+7", "v1.10"), ("3f9ac21", "3f9ac21")])
def test_one_release_under_two_spellings_is_not_older(one, other):
    assert (is_older(one, other), is_older(other, one)) == (False, False)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("3f9ac21", "9b01d4e"),
        ("sha-3f9ac21", "sha-9b01d4e"),
        ("app@3f9ac21", "app@9b01d4e"),
        ("1.10-3f9ac21", "1.10-9b01d4e"),
        ("web@1.0", "api@2.0"),
        ("blue", "green"),
    ],
)
def test_hashes_and_names_have_no_order(one, other):
    assert is_older(one, other) is None
