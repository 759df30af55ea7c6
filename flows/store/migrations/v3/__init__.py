"""The parts of version 3. Each module has an `upgrade()`, and they run in the order of their names."""
