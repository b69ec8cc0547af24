"""The error for problems that the user can fix."""


class InputError(ValueError):
    """Bad data, settings or paths. The command line prints the message without a traceback."""
