"""What every reader must do. A new format needs only its sample in `one_run.py`."""

import copy
import json

import msgspec
import pytest

from openworld.flows.formats.decoder import Decoder
from openworld.flows.formats.traces.documents import READERS, SESSIONS
from openworld.operators.join.assembly import assemble
from openworld.schemas.config import Config
from openworld.schemas.outcome import Role, Turn
from tests.flows.formats.one_run import ANSWER, ASK, BROKE, LOGS, MODEL, RESULTS, WORKED
from tests.flows.formats.samples import as_jsonl, read
from tests.flows.formats.traces.test_any_input import places

ALL = LOGS | RESULTS


def test_every_format_has_a_sample():
    assert {format for format, _, _ in ALL.values()} == {*READERS, *SESSIONS}


@pytest.mark.parametrize("name", LOGS)
def test_the_whole_run_is_read(name):
    _, documents, verdict = LOGS[name]
    [outcome] = assemble(read(as_jsonl(documents)))
    assert (outcome.text, outcome.response, outcome.attributes["model"]) == (ASK, ANSWER, MODEL)
    assert outcome.turns == (Turn(Role.USER, ASK, 0), Turn(Role.ASSISTANT, ANSWER, 2))
    failed, worked = outcome.steps
    assert ("make" in failed.arguments, BROKE in failed.result, BROKE in failed.error) == (True, True, True)
    assert (WORKED in worked.result, worked.error) == (True, None)
    assert (outcome.success, outcome.error, outcome.signals) == (verdict, None, ())


@pytest.mark.parametrize("name", RESULTS)
def test_a_verdict_alone_is_read(name):
    assert [record.success for record in read(as_jsonl(RESULTS[name][1]))] == [False]


@pytest.mark.parametrize("name", ALL)
def test_naming_the_format_or_laying_the_file_out_otherwise_changes_nothing(name):
    format, documents, _ = ALL[name]

    def gist(content, **options):
        return [
            msgspec.structs.replace(record, origin=None, **{"id": ""} if hasattr(record, "id") else {})
            for record in read(content, **options)
        ]

    plain = gist(as_jsonl(documents))
    assert gist(as_jsonl(documents), format=format) == plain
    assert gist(json.dumps(documents, indent=2)) == plain
    assert gist(as_jsonl(documents).decode().replace("\n", "\r\n").encode("utf-16")) == plain


@pytest.mark.parametrize("name", ALL)
def test_frames_do_not_depend_on_how_the_bytes_come(name):
    content = as_jsonl(ALL[name][1])
    pieces = (content[start : start + 7] for start in range(0, len(content), 7))
    assert list(Decoder(Config()).read_all(pieces)) == list(Decoder(Config()).read_all([content]))


@pytest.mark.parametrize("name", ALL)
def test_any_value_in_any_place_is_read_or_rejected(name):
    documents = copy.deepcopy(ALL[name][1])
    for holder, key in list(places(documents)):
        before = holder[key]
        for holder[key] in (None, [[{}]], {"self": []}, -1.5, "\ud83d"):
            records = read("".join(json.dumps(document) + "\n" for document in documents))
            msgspec.msgpack.encode([records, list(assemble(records))])  # as a snapshot will
        holder[key] = before
