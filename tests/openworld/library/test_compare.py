import pyarrow as pa
import pytest

import openworld
from tests.openworld.releases import cases

WORDS = {"embedding": {"backend": "projection"}}


def test_records_and_a_table_compare_and_show_as_tables():
    after = pa.Table.from_pylist(cases("v2", "refund", error="<script>"))
    report = openworld.compare(cases("v1"), after, config=WORDS)
    assert isinstance(report, openworld.Comparison)
    assert (report.verdict, report.regressed, len(report.newly_failing)) == ("worse", True, 20)
    assert "from 0.0% (0 of 80) to 25.0% (20 of 80)" in repr(report)
    html = report._repr_html_()
    assert (html.count("<table"), "<script>" in html, "&lt;script&gt;" in html) == (3, False, True)


def test_an_empty_side_raises():
    with pytest.raises(ValueError, match="no usable record in after"):
        openworld.compare(cases("v1"), [], config=WORDS)


def test_a_case_that_vanished_fails_the_gate_unless_that_is_allowed():
    report = openworld.compare(cases("v1"), cases("v2")[1:], config=WORDS)
    assert (report.verdict, report.regressed, report.enough_data) == ("unknown", True, False)
    assert "refund-0" in report._repr_html_()
    assert not openworld.compare(cases("v1"), cases("v2")[1:], config=WORDS, allow_missing=True).regressed
