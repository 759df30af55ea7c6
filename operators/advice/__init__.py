"""Answers about one request, from a copy of its context's vectors."""
