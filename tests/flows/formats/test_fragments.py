from datetime import date

import pytest

from openworld.flows.formats.fragments import read_fragment
from openworld.flows.formats.outcomes import Reading
from openworld.flows.sources.listing import fragment_day
from openworld.schemas.config import Config
from openworld.schemas.outcome import Origin
from openworld.schemas.pattern import Fragment, PatternType

WORKFLOW, CORRECTION, PERSON = PatternType
DAY = date(2026, 3, 2)


def read(text):
    return read_fragment(text, DAY, "a.md", Reading(Origin("a.md", 1), 2e9, 2e9, Config()))


@pytest.mark.parametrize(
    "text",
    [
        "# A note\nSource: session s1, user ann\n\n## Observation\nShe prefers\ntables.\n\n"
        "## Implication\nUse tables.\n\n## Related\n- [[reports]]\n",
        "**Source**: session s1, user ann\r\n### observation:\r\nShe prefers tables.\r\n"
        "### IMPLICATIONS\r\nUse tables.\r\n### Related\r\n* reports",
        "---\nsource: chat\nsession_id: s1\nuser: ann\n---\n**Observation:** She prefers tables.\n\n"
        "**Implication**\nUse tables.\nRelated: see [[reports|those]]",
    ],
)
def test_the_usual_spellings_give_one_outcome(text):
    outcome = read(text)
    assert (outcome.text, outcome.session_id, outcome.user_id) == ("She prefers tables.", "s1", "ann")
    assert (outcome.time, outcome.success) == (1_772_409_600, None)
    assert outcome.fragment == Fragment(PERSON, "Use tables.", ("reports",))


@pytest.mark.parametrize(
    ("observation", "type_", "tools", "user"),
    [
        ("The agent called `find_order`, then refund_order.", WORKFLOW, ("find_order", "refund_order"), None),
        ("The user corrected the units, and accepted the revision.", CORRECTION, None, None),
        ("The user corrected the units, but did not accept the revision.", None, None, None),
        ("The user always asks for the totals first.", PERSON, None, None),
        ("Dana always asks for the totals first.", PERSON, None, "Dana"),
        ("The agent called find_order, then refund_order, which failed.", None, None, None),
        ("The cache is warmed every night.", None, None, None),
        ("Deploys usually take five minutes.", None, None, None),
        ("The agent's internal cache was refreshed, then compacted.", None, None, None),
        ("The agent ran sync_a, then sync_b. No user sees this.", None, None, None),
        ("The agent ran run_tests and tag_it, and it worked.", WORKFLOW, ("run_tests", "tag_it"), None),
        ("When a build fails, `logs` then `rerun` mends it.", WORKFLOW, ("logs", "rerun"), None),
        ("The user told it to use bullets instead, and was happy.", CORRECTION, None, None),
        ("The user corrected the units, and didn't accept the result.", None, None, None),
        ('In code reviews, Tom always says "be brutal".', PERSON, None, "Tom"),
        ("Ana Ruiz prefers the internal price list.", PERSON, None, "Ana Ruiz"),
        ("The user always says thanks.", PERSON, None, None),
    ],
)
def test_the_observation_tells_the_type(observation, type_, tools, user):
    outcome = read(f"Source: chat\n## Observation\n{observation}")
    assert (outcome.fragment.type, outcome.tools, outcome.user_id) == (type_, tools, user)


def test_an_implication_of_none_is_no_claim():
    assert read("## Observation\nDana likes tables.\n## Implication\nNone.").fragment.implication is None


@pytest.mark.parametrize(
    ("path", "day"),
    [
        ("/notes/2026-03-02/a.md", DAY),
        ("/notes/2026/03/02/a.MD", DAY),
        ("/notes/20260302/calls/a.md", DAY),
        ("/notes/2026-13-02/a.md", None),
        ("/notes/2026-03-02/a.jsonl", None),
        ("/notes/README.md", None),
    ],
)
def test_a_fragment_is_markdown_in_a_dated_folder(path, day):
    assert fragment_day(path) == day
