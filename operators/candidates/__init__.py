"""Find sets of outcomes that fail more than expected. `gaps/confirmation.py` decides which are gaps."""
