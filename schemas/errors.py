"""Errors whose message is written for the user: one line that names the cause and the place."""


class OpenworldError(Exception):
    """The work failed. The command line exits with 1."""


class UsageError(OpenworldError):
    """The command or its configuration is wrong. The command line exits with 2."""


class RefusedError(OpenworldError):
    """A triage command cannot be applied as things stand."""


class BadRecordError(OpenworldError):
    """One record is unusable. It becomes a reject, and the run goes on."""
