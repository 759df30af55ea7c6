"""What a context stores of its gaps, which outcomes each holds, and the figures counted from those."""
