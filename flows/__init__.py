"""The dataflow and all that it reads and writes."""
