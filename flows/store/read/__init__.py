"""The queries of the command line and the HTTP API."""
