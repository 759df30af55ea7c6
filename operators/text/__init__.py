"""Titles, examples, error templates and words: what the product reads in text, and writes."""
