"""Readers of traces, transcripts and scores. docs/reference/traces.md says what each one reads."""

from openworld.flows.formats.traces.documents import READERS, SESSIONS, read_document, recognise
from openworld.flows.formats.traces.protobuf import read_otlp_protobuf
from openworld.flows.formats.traces.requests import answer_in, unwrapped
from openworld.flows.formats.traces.scores import check_scores, read_verdict

__all__ = [
    "READERS",
    "SESSIONS",
    "answer_in",
    "check_scores",
    "read_document",
    "read_otlp_protobuf",
    "read_verdict",
    "recognise",
    "unwrapped",
]
