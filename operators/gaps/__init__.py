"""What keeps failing: when a context searches, what becomes of the rules found, and the life of each gap."""
