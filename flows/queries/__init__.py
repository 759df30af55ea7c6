"""Questions that are answered by meaning, from the store: advice, search, the map and evaluation cases."""
