"""Readers of traces, transcripts and scores. docs/reference/traces.md says what each one reads."""
