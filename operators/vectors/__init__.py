"""Tables of vectors, and how alike two requests are."""
