"""A window in, rules out. Nothing here changes the window, or knows of ids, statuses or people."""
