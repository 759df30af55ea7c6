"""Applying the flow's updates to the tables."""
