"""`needletrace review`."""

import sys
import threading
import time
import webbrowser
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter


def review(
    folder: Annotated[Path, Parameter(name="DIR")],
    /,
    *,
    input_path: Annotated[Path | None, Parameter(name="--input")] = None,
    no_browser: bool = False,
) -> None:
    """Check and correct a result in the browser. Every edit is saved at once.

    Parameters
    ----------
    folder
        A folder that track, locate or live wrote.
    input_path
        The recording or the volume, if it has moved.
    no_browser
        Only print the page's address.
    """
    import needletrace

    with needletrace.review(folder, input_path=input_path) as address, suppress(KeyboardInterrupt):
        announce(address, no_browser=no_browser)
        print("Every edit is saved at once. Press Ctrl-C to stop.", file=sys.stderr)
        while True:
            time.sleep(3600)


def announce(address: str, *, no_browser: bool) -> None:
    """Print a page's address, and open it."""
    print(address, flush=True)
    if not no_browser:
        # Some browsers hold the caller until they are closed.
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
