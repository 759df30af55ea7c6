"""Error templates: the same text for every occurrence of one error."""
