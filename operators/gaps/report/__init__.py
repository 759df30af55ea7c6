"""What is said of a gap: its onset, causes, title, description and solutions."""
