"""Notices damage inside a JPEG, which decoders paint over without a word."""

import re
from pathlib import Path

from needletrace.core.errors import InputError

# Some cameras pad a frame with a few bytes. More are what is left over when blocks were lost.
_DAMAGE = re.compile(r"premature|bad huffman|instead of|(\d\d+|[89]) extraneous", re.IGNORECASE)


def check_jpeg(jpeg: bytes, path: Path) -> None:
    import simplejpeg

    if not jpeg.startswith(b"\xff\xd8"):
        return
    try:
        simplejpeg.decode_jpeg(jpeg, "GRAY", min_height=1, min_width=1, strict=True)
    except ValueError as error:
        if _DAMAGE.search(str(error)):
            raise InputError(
                f"{path} is cut off or damaged inside a JPEG image. Copy or export it again."
            ) from None
