"""What an agent did in its runs: how that is measured, kept, searched and put into words."""
