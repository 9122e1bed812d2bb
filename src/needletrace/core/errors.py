"""The error that users are meant to read."""


class InputError(ValueError):
    """Input that cannot be used. The message names the file, the cause and the remedy."""
