"""The errors that users are meant to read."""

import errno

_REMEDIES = {
    errno.ENOSPC: "Free some space, or choose another --out.",
    errno.EDQUOT: "Free some space, or choose another --out.",
    errno.EROFS: "Choose another --out.",
    errno.EACCES: "Check its permissions.",
    errno.EPERM: "Check its permissions.",
}


class InputError(ValueError):
    """Input that cannot be used. The message names the file, the cause and the remedy."""


def plain_message(error: Exception) -> str:
    """The file, the cause and the remedy, also for an error from the operating system."""
    if not isinstance(error, OSError) or error.errno is None:
        return str(error)
    where = f"{error.filename}: " if error.filename else ""
    return f"{where}{error.strerror}. {_REMEDIES.get(error.errno, 'Check the path and try again.')}"
