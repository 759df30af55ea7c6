"""A context's clock, and the journal of what has changed in it."""
