"""The evidence for gaps: the window's scored outcomes, and which gap's scope holds each."""
