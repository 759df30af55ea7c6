"""The state folder: its manifest and its locks."""
