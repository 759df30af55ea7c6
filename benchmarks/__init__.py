"""Measurements that the docs quote. None of them runs in CI."""
