"""Readers of traces, transcripts and scores. docs/reference/traces.md says what each one reads."""

from openworld.flows.formats.traces.documents import FORMATS, read_document, recognise
from openworld.flows.formats.traces.protobuf import read_otlp_protobuf
from openworld.flows.formats.traces.requests import unwrapped
from openworld.flows.formats.traces.runs import answer_in
from openworld.flows.formats.traces.verdicts import check_scores, finished_badly, read_verdict

__all__ = [
    "FORMATS",
    "answer_in",
    "check_scores",
    "finished_badly",
    "read_document",
    "read_otlp_protobuf",
    "read_verdict",
    "recognise",
    "unwrapped",
]
