"""Share what a context knows with other deployments. docs/reference/knowledge.md has the method."""
