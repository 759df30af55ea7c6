import json

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from msgspec.structs import replace

from openworld.flows.counters import Counters
from openworld.flows.runtime.in_memory import judge_outcomes
from openworld.schemas.config import EmbeddingConfig
from openworld.schemas.errors import OpenworldError
from openworld.schemas.vector import from_coarse
from tests.flows.traffic import PROJECTION, START, write

RECORDS = [
    {"id": "a", "time": START, "text": "track my parcel", "success": True, "tools": ["track"]},
    {"id": "b", "time": START + 1, "text": "", "success": True, "tools": None},
    {"id": "c", "time": START + 2, "text": "track my parcel now", "success": False, "tools": None},
    {"id": "d", "time": START + 3, "text": "bake bread", "success": None, "tools": None},
    {"id": "a", "time": START + 4, "text": "track my parcel", "success": True, "tools": None},
]
KINDS = {
    "records": list,
    "generator": iter,
    "lines": lambda records: [json.dumps(record, indent=1) for record in records],
    "pandas": pd.DataFrame,
    "pandas with an index": lambda records: pd.DataFrame(records).set_index("id"),
    "pandas records": lambda records: pd.DataFrame(records).convert_dtypes().to_dict("records"),
    "polars": pl.DataFrame,
    "lazy polars": pl.LazyFrame,
    "arrow": pa.Table.from_pylist,
}


def read_outcomes(source, config):
    return judge_outcomes(source, config, None, Counters())


@pytest.mark.parametrize("kind", [*KINDS, "path"])
def test_every_kind_of_source_gives_the_same_outcomes(kind, tmp_path):
    path = write(tmp_path / "run.jsonl", [json.dumps(record) + "\n" for record in RECORDS])

    read = read_outcomes(KINDS[kind](RECORDS) if kind in KINDS else path, PROJECTION)

    found = [
        (each.outcome.id, each.outcome.time, each.failed, each.outcome.tools) for each in read.outcomes()
    ]
    assert found == [
        ("a", START, False, ("track",)),
        ("c", START + 2, True, None),
        ("d", START + 3, None, None),
    ]
    assert [reject.position for reject in read.rejects] == [2]
    assert read.repeat_count == 1
    parcel, parcel_now, bread = from_coarse([each.direction for each in read.outcomes()])
    assert parcel @ parcel_now > 0.5 > parcel @ bread


def test_a_later_score_decides_the_verdict():
    read = read_outcomes([{"id": "a", "text": "hello"}, {"outcome_id": "a", "success": False}], PROJECTION)

    assert [each.failed for each in read.outcomes()] == [True]


def test_a_vector_of_another_length_is_rejected_as_in_a_run():
    records = [{"text": "one", "embedding": [1, 0]}, {"text": "two", "embedding": [1, 0, 0]}]

    assert read_outcomes(records, PROJECTION).rejects[0].cause.startswith("its embedding has length 3")


def test_a_value_of_the_wrong_type_spoils_only_its_record():
    cycle = []
    cycle.append(cycle)
    records = [{"text": "one", "success": True}, {"text": "two", "success": ["?"]}, {"text": "half \ud800"}]

    for source, bad in [(pd.DataFrame(records, dtype=object), [2]), ([*records, None, cycle], [2, 4, 5])]:
        read = read_outcomes(source, PROJECTION)
        assert (len(read.outcomes()), [reject.position for reject in read.rejects]) == (2, bad)


def test_a_column_that_parquet_cannot_hold_is_read_as_text():
    rows = {"text": ["one", "two"], "id": [7, 8]}
    tables = [
        pa.table(rows | {"context": [{}, {}]}),
        pd.DataFrame(rows | {"other": [1j, 2j]}),
        pl.DataFrame(rows, schema_overrides={"id": pl.Int128}),
    ]
    for table in tables:
        assert [each.outcome.id for each in read_outcomes(table, PROJECTION).outcomes()] == ["7", "8"]


def test_a_model_that_cannot_load_raises_and_prints_nothing(tmp_path, capfd):
    (tmp_path / "tokenizer.json").write_text("{}")
    (tmp_path / "model.onnx").write_text("no model")
    config = replace(PROJECTION, embedding=EmbeddingConfig(model=str(tmp_path)))

    with pytest.raises(OpenworldError, match="model"):
        read_outcomes(RECORDS, config)
    assert capfd.readouterr() == ("", "")
