"""From version 2 to version 3, with a module for each step's state."""
