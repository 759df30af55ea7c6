"""Speed and memory, beside peers. docs/internals/performance.md says how each figure is taken."""
