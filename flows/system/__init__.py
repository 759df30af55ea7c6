"""The operating system: files, and the settings of the process."""
