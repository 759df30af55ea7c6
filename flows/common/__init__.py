"""Small parts that every other package may use: safe writes, secret files, and the counts of a run."""
