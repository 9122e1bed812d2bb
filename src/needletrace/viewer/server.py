"""Serves one result's page, pictures and edits to this computer, behind a random token."""

import logging
import secrets
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Protocol

from flask import Flask, Response, abort, request
from waitress import create_server, wasyncore
from werkzeug.exceptions import HTTPException

from needletrace.core.errors import InputError
from needletrace.viewer.page import as_json

_HOST = "127.0.0.1"
_MOST_BODY_BYTES = 2**16
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


class ConflictError(Exception):
    """An edit was made to a result that has changed since the page saw it."""


class Served(Protocol):
    """A result under review. Its methods are called from several threads."""

    def page(self) -> str: ...

    def picture(self, index: int) -> bytes | None: ...

    def edit(self, edit: Mapping[str, Any]) -> dict[str, Any]: ...


type News = Callable[[int], dict[str, Any]]
"""What a stream has to show that is newer than the given count."""


@contextmanager
def serving(result: Served, news: News | None = None) -> Iterator[str]:
    """Serves on another thread until the block ends. Gives the page's address."""
    token = secrets.token_urlsafe(24)
    sockets: dict[int, Any] = {}
    # A short queue of pictures is normal while scrubbing, and no cause for a warning.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    server = create_server(
        _app(result, news, token),
        sockets,
        host=_HOST,
        port=0,
        threads=8,
        max_request_body_size=_MOST_BODY_BYTES,
    )
    loop = threading.Thread(target=server.run, daemon=True)
    loop.start()
    try:
        yield f"http://{_HOST}:{server.effective_port}/?token={token}"
    finally:
        server.task_dispatcher.shutdown()
        server.trigger.pull_trigger(lambda: wasyncore.close_all(sockets))
        loop.join()


def _app(result: Served, news: News | None, token: str) -> Flask:
    app = Flask(__name__, static_folder=None)

    @app.before_request
    def require_token() -> None:
        if not secrets.compare_digest(request.args.get("token", "").encode(), token.encode()):
            abort(403, "Open the whole address that needletrace printed, with its token.")

    @app.after_request
    def keep_private(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.get("/")
    def page() -> str:
        return result.page()

    @app.get("/pictures/<int:index>")
    def picture(index: int) -> Response:
        jpeg = result.picture(index) or abort(404, "This result has no such frame or slice.")
        return Response(jpeg, mimetype="image/jpeg")

    @app.get("/news/<int:count>")
    def newer(count: int) -> dict[str, Any]:
        return news(count) if news else abort(404, "This is no live stream.")

    @app.post("/edit")
    def edit() -> Response:
        if not isinstance(request.json, dict):
            abort(400, "An edit is a JSON object.")
        return Response(as_json(result.edit(request.json)), mimetype="application/json")

    @app.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> tuple[dict[str, Any], int]:
        return {"error": error.description}, error.code or 500

    @app.errorhandler(InputError)
    @app.errorhandler(ConflictError)
    def explain(error: Exception) -> tuple[dict[str, str], int]:
        return {"error": str(error)}, 409 if isinstance(error, ConflictError) else 400

    @app.errorhandler(OSError)
    def explain_disk(error: OSError) -> tuple[dict[str, str], int]:
        cause = f"{error.filename or 'The result'} cannot be saved: {error.strerror}"
        return {"error": f"{cause}. Check the disk's space and permissions, and try again."}, 500

    return app
