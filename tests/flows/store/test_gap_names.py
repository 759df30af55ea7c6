import pytest

from openworld.flows.store import gap_name
from openworld.schemas.gap import Kind
from tests.flows.store.rows import gap


@pytest.mark.parametrize(
    ("kind", "subject", "title", "name"),
    [
        (Kind.ERROR, "HTTP 401: expired", "lookup: HTTP 401: expired", "error: lookup: HTTP 401: expired"),
        (Kind.TOOL, "lookup", "lookup: HTTP 401", "tool: lookup: HTTP 401"),
        (Kind.BEHAVIOR, "calls pay twice", "Calls pay twice", "behavior: Calls pay twice"),
        (Kind.TOOL, "lookup", "Staff cannot log in", "Staff cannot log in (tool: lookup)"),
    ],
)
def test_a_name_says_its_subject_once(kind, subject, title, name):
    assert gap_name(gap("aa11", kind=kind, subject=subject, title=title)) == name
