"""Readers of the logs of coding agents and benchmarks. `documents.py` lists them."""
