"""Fills a page's template. Whatever goes in is text, never markup."""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from needletrace.core.version import NOTICE

SHEET_LINES = 60
"""Fit on A4 or Letter at full size. A longer sheet is printed smaller."""


def write_page(path: Path, template: str, lines: float, **values: Any) -> None:
    """`lines` is how many lines of text the printed sheet has, beside its heading and foot."""
    environment = Environment(
        loader=PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    script = (files(__package__) / "templates" / "page.js").read_text("utf-8")
    page = environment.get_template(template).render(
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        print_zoom=round(min(SHEET_LINES / (lines + 17), 1), 2),
        notice=NOTICE,
        **values,
    )
    path.write_text(page, encoding="utf-8", errors="backslashreplace", newline="\n")


def data_url(jpeg: bytes) -> str:
    return "data:image/jpeg;base64," + b64encode(jpeg).decode()
