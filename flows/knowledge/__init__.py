"""Export and import portable knowledge. docs/reference/knowledge.md describes the file and the merge."""
