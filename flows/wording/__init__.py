"""Text that the command line, the server, the library and the alerts all show in the same way."""
