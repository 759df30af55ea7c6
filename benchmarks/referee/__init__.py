"""Seeded streams and their scores. It drives openworld from outside, and imports none of its code."""
