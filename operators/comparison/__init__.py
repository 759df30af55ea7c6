"""Compares two sets of outcomes: `compare.compare` is the way in, and `permutation` has the test."""
