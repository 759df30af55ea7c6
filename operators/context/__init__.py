"""One context's state, and an outcome's way through it."""
