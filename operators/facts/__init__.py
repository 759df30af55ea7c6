"""What is true of a run. A kind of fact is one module here, and one line in `kinds.py`."""
