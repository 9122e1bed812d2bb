"""Joins the viewer's files, a result and its pictures into one HTML page."""

import json
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from hashlib import sha256
from importlib.resources import files
from itertools import batched, chain
from string import Template
from typing import Any

import msgspec

from needletrace.viewer.pictures import Picture

# Each block of data is one line, so that a correction can replace the result and keep the rest.
RESULT_START = '<script id="result" type="application/json">'
PICTURES_START = '<script id="pictures" type="application/json">'


def page_parts(result: Iterable[str], pictures: Iterable[Picture] = ()) -> Iterator[str]:
    """The page, piece by piece, round the pieces of `result_line`."""
    before, after = shell()
    return chain([before], result, _pictures_line(pictures), [after])


def _pictures_line(pictures: Iterable[Picture]) -> Iterator[str]:
    yield PICTURES_START
    yield from _json_list(
        [picture.index, picture.box, b64encode(picture.jpeg).decode()] for picture in pictures
    )
    yield "</script>\n"


def result_line(content: Mapping[str, Any], frames: Iterable[list[Any]] = ()) -> Iterator[str]:
    """The line that holds a result. A clip's frames stream through it."""
    yield f'{RESULT_START}{{"content":{as_json(content)},"frames":'
    yield from _json_list(frames)
    yield "}</script>\n"


def _json_list(items: Iterable[Any]) -> Iterator[str]:
    yield "["
    for place, batch in enumerate(batched(items, 32, strict=False)):
        yield ("," if place else "") + as_json(batch)[1:-1]
    yield "]"


def as_json(value: Any) -> str:
    """JSON in which no name can end the script element that holds it."""
    try:
        text = msgspec.json.encode(value, enc_hook=float).decode()
    except UnicodeEncodeError:  # A file's name need not be valid text.
        text = json.dumps(value, separators=(",", ":"), allow_nan=False)
    return text.replace("<", "\\u003c")


@cache
def shell() -> tuple[str, str]:
    """The page before and after its data. An import map stands in for a bundler."""
    static = files("needletrace.viewer") / "static"
    modules = {
        file.name: "data:text/javascript;base64," + b64encode(file.read_bytes()).decode()
        for file in sorted(static.iterdir(), key=lambda file: file.name)
        if file.name.endswith(".js")
    }
    main = modules.pop("main.js")
    import_map = json.dumps({"imports": modules})
    page = Template((static / "page.html").read_text("utf-8")).substitute(
        style=(static / "style.css").read_text("utf-8"),
        import_map=import_map,
        import_map_hash=b64encode(sha256(import_map.encode()).digest()).decode(),
        main=main,
    )
    before, after = page.split("<!-- data -->\n")
    return before, after
