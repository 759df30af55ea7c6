"""The HTTP API's speed on a large store. docs/internals/performance.md has the figures."""
