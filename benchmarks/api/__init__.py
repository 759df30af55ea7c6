"""The HTTP API's speed on a large store. docs/reference/api.md has the figures."""
