"""The file: what goes in comes out, and anything else is refused by name."""

import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from msgspec.structs import replace

from openworld.flows.knowledge import file
from openworld.flows.knowledge.bundle import Bundle
from openworld.schemas.errors import OpenworldError
from openworld.schemas.knowledge import Calibrated, ContextKnowledge, Report, Ruling, Trial
from openworld.schemas.pipeline import Pipeline
from openworld.schemas.solution import UseTool
from tests.operators.knowledge.values import knowing, learned, precedent, shared

KEY = b"openworld.knowledge"


def bundle(*fingerprints):
    told = precedent(
        ruling=Ruling.DISMISSED, name="Tax", trials=(Trial(UseTool("pay"), True, "was resolved"),)
    )
    knowledge = knowing(
        *fingerprints or [shared(example="né \x00 日本語", user=2**63 - 1)],
        reports={"eu": Report(7, frozenset([told]), frozenset([learned("ann")])), "us": Report(1)},
        tombstones={5: 9.5},
        calibration=Calibrated(True, 40, 0.21, 0.3),
    )
    return Bundle(Pipeline("projection", "projection"), {"c": ContextKnowledge({"agent": "a"}, 2, knowledge)})


@pytest.fixture
def path(tmp_path):
    return tmp_path / "k.parquet"


def written(path, content=None):
    with path.open("wb") as output:
        file.write_bundle(content or bundle(), output)
    return path


def refusal(path):
    with pytest.raises(OpenworldError) as raised:
        file.read_bundle(path)
    assert path.name in str(raised.value)
    assert "\n" not in str(raised.value)
    return str(raised.value)


@pytest.mark.parametrize("content", [bundle(), Bundle()])
def test_a_file_gives_back_what_was_written(path, content):
    assert file.read_bundle(written(path, content)) == content


def test_a_newer_version_is_refused_whatever_its_columns(path):
    pq.write_table(pa.table({"new": [1]}, metadata={KEY: json.dumps({"version": 3})}), path)
    assert "has version 3, and this openworld reads up to 2" in refusal(path)


def test_other_files_are_told_from_damaged_ones(path):
    assert "cannot read" in refusal(path)
    for content in (b"", b'{"text": "hello"}\n'):
        path.write_bytes(content)
        assert "is not a knowledge file" in refusal(path)
    pq.write_table(pa.table({"text": ["hello"]}), path)
    assert "is not a knowledge file" in refusal(path)
    path.write_bytes(written(path).read_bytes()[:-100])
    assert "is damaged" in refusal(path)


def test_a_flipped_bit_is_refused_or_harmless(path):
    whole, rng, refused = written(path).read_bytes(), random.Random(0), 0
    for place in rng.sample(range(len(whole)), 150):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1 << rng.randrange(8)]) + whole[place + 1 :])
        try:
            assert file.read_bundle(path) == bundle()
        except OpenworldError:
            refused += 1
    assert refused > 50


@pytest.mark.parametrize("count", ["occurrences", "other_failures"])
def test_a_pattern_with_an_impossible_count_is_refused(path, count):
    told = replace(learned(), pattern=replace(learned().pattern, **{count: -3}))
    knowledge = knowing(reports={"eu": Report(1, patterns=frozenset([told]))})
    assert "row 2" in refusal(written(path, Bundle(None, {"c": ContextKnowledge({}, 2, knowledge)})))


def test_a_missing_row_is_noticed(path):
    pq.write_table(pq.read_table(written(path)).slice(0, 2), path, use_dictionary=False)
    assert "checksum" in refusal(path)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"vector": b"\0\x3c"}, "row 2: its vector has length 1"),
        ({"vector": b"\0\x7e\0\0"}, "row 2: its vector is not a unit vector"),
        ({"uses": {"eu": -1}}, "$.uses"),
        ({"last_seen": 1e18}, "$.last_seen"),
    ],
)
def test_a_value_that_would_harm_the_state_is_refused(path, fields, cause):
    assert cause in refusal(written(path, bundle(shared(**fields))))


@pytest.mark.parametrize("limit", [100, 20_000], ids=["on disk", "unpacked"])
def test_too_much_is_neither_read_nor_written(path, monkeypatch, limit):
    large = bundle(*(shared(first_seen=n, example="a" * 400) for n in range(100)))
    assert written(path, large).stat().st_size < 20_000
    monkeypatch.setattr(file, "MAX_BYTES", limit)
    assert "too large" in refusal(path)
    with pytest.raises(OpenworldError, match="in parts"):
        written(path, large)
