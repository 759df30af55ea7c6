"""Patterns as Markdown files that an agent can load as memory."""
