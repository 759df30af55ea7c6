"""The operating system: files, the settings of the process, and its identity."""
