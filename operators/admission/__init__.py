"""A context's first step, before embedding."""
