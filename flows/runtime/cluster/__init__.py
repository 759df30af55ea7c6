"""Several processes as one job. Bytewax moves the data; this package starts and ends them together."""
