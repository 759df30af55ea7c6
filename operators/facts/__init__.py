"""What is true of one run: its facts and its verdict."""
