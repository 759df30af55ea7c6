"""Small parts that every other package may use: members, vectors, rates and snapshots."""
