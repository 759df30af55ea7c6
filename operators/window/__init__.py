"""A context's recent outcomes, as columns. Gaps are found in them, and counted from them."""
