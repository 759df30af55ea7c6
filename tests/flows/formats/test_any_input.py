import json
from contextlib import suppress

import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

from openworld.flows.formats.columns import FIELDS
from openworld.flows.formats.decoder import Decoder
from openworld.flows.formats.documents import DocumentFramer
from openworld.flows.formats.frames import cut_lines, cut_messages
from openworld.flows.formats.layouts import FORMATS
from openworld.flows.formats.tables import Header, RowFramer
from openworld.schemas.config import Config
from openworld.schemas.errors import BadRecordError
from tests.flows.formats.samples import WRITERS, as_csv, read, rows

FILES = [write(rows()) for write in WRITERS.values()]
PIECES = [
    *(bytes([mark]) for mark in b'{}[]",:\n\r\\ a\0\x02\xe9'),
    b'"data"',
    b'{"role":1,"content":2}',
    b"\n{",
]
FRAMERS = [
    lambda chunks: DocumentFramer(1000).frames(chunks),
    lambda chunks: cut_lines(chunks, 6, "long"),
    lambda chunks: RowFramer(Header(0, ",", ("a", "b")), 12).frames(chunks),
    lambda chunks: cut_messages(chunks, 40),
]

soup = st.lists(st.sampled_from(PIECES), max_size=12).map(b"".join)
names = st.sampled_from([*FIELDS, "prompt", "date", "data", "context.a", "context_hash", "novelty", ""])
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | st.just("01/02/2024"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(names, inner, max_size=2),
    max_leaves=3,
)


@st.composite
def damaged_files(draw):
    content = draw(st.sampled_from(FILES))
    at = draw(st.integers(0, len(content)))
    return content[:at] + draw(soup | st.binary(max_size=3)) + content[at + draw(st.integers(0, 9)) :]


def assert_can_be_stored(records):
    for record in records:
        assert msgspec.json.decode(msgspec.json.encode(record), type=type(record)) == record


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.binary() | soup | damaged_files(), st.none() | st.sampled_from(FORMATS))
def test_no_bytes_crash_a_reader(content, format):
    assert_can_be_stored(read(content, format=format))


@settings(max_examples=250, derandomize=True, deadline=None)
@given(st.dictionaries(names, values, max_size=3), st.sampled_from(["text", "prompt"]), st.booleans())
def test_no_values_crash_a_reader(fields, text, mapped):
    row = {text: "hello", **fields}
    cells = {name: value if isinstance(value, str) else json.dumps(value) for name, value in row.items()}
    entries = ["score=data.0", "user_id=context.id"] if mapped else []
    assert_can_be_stored([*read(json.dumps(row), *entries), *read(as_csv([cells]), *entries)])


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.sampled_from(FRAMERS), st.lists(soup, max_size=5))
def test_chunk_boundaries_change_no_frame_and_positions_rise(cut, chunks):
    def frames(pieces):
        found = []
        with suppress(BadRecordError):
            found += filter(None, cut(pieces))
        return found

    whole = frames([b"".join(chunks)])
    assert frames(chunks) == whole
    assert [frame.position for frame in whole] == sorted({frame.position for frame in whole})


def test_a_stream_that_comes_byte_by_byte_gives_the_same_frames():
    for content in FILES:
        bytewise = (content[at : at + 1] for at in range(len(content)))
        assert list(Decoder(Config()).read_all(bytewise)) == list(Decoder(Config()).read_all([content]))
