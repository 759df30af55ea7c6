"""What an agent did in its runs: how that is measured, kept, and put into words."""
