"""The chance that a request fails, learned from a context's scored outcomes."""
