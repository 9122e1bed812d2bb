"""One run of the review server: edits in order, with undo, redo and no lost update."""

import gc
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib import import_module
from typing import Any

from needletrace.core.errors import InputError
from needletrace.reviewing.folder import CorrectedFolder, Edit
from needletrace.viewer.page import page_parts, result_line
from needletrace.viewer.server import ConflictError


class Session:
    """Each edit names the revision that its page shows, and is refused if that is not the last."""

    def __init__(self, open_result: Callable[[], CorrectedFolder[Any]]) -> None:
        self._open_result = open_result
        self._lock = threading.Lock()
        self._revision = 0
        self._open()

    def page(self) -> str:
        with self._lock:
            if self._result.stamp() != self._stamp:
                earlier = self._result, self.preparing
                self._open()
                self._revision += 1
                _close(*earlier)
            return "".join(page_parts(result_line(self._content(), self._result.rows())))

    def picture(self, index: int) -> bytes | None:
        return self._result.picture(index)

    def edit(self, edit: Mapping[str, Any]) -> dict[str, Any]:
        """Save an edit. Gives the new content, the rows that changed, and what was done where."""
        with self._lock:
            self._check_current(edit)
            history, place, step = self._history_after(edit)
            rows_before = self._result.rows()
            if history[place].corrections is not self._result.corrections:
                try:
                    self._result.save(history[place].corrections)
                finally:
                    self._stamp = self._result.stamp()
                self._history, self._place = history, place
                self._revision += 1
            rows = enumerate(self._result.rows())
            changed = [(at, row) for at, row in rows if row != rows_before[at]]
            told = {"said": step.said, "place": step.place}
            return {"content": self._content(), "changed": changed, **told}

    def close(self) -> None:
        _close(self._result, self.preparing)

    def _open(self) -> None:
        result = self._open_result()
        try:
            result.load()
        except BaseException:
            result.close()
            raise
        self._result, self._stamp = result, result.stamp()
        self._history, self._place = [Edit(result.corrections)], 0
        self.preparing = threading.Thread(target=_prepare, args=[result], daemon=True)
        self.preparing.start()

    def _check_current(self, edit: Mapping[str, Any]) -> None:
        if self._result.stamp() != self._stamp:
            raise ConflictError(
                "Another program has changed this result, so your edit was not saved. "
                "Reload to see the new result."
            )
        if edit.get("revision") != self._revision:
            raise ConflictError(
                "This result was changed in another tab, so your edit was not saved. "
                "Reload to see those changes."
            )

    def _history_after(self, edit: Mapping[str, Any]) -> tuple[list[Edit[Any]], int, Edit[Any]]:
        """The steps, the one that is then in force, and the one that is done or undone."""
        action = edit.get("action")
        if action not in ("undo", "redo"):
            step = self._result.edited(edit)
            return [*self._history[: self._place + 1], step], self._place + 1, step
        place = self._place + (1 if action == "redo" else -1)
        if not 0 <= place < len(self._history):
            raise InputError(f"There is nothing to {action}.")
        return self._history, place, self._history[max(place, self._place)]

    def _content(self) -> dict[str, Any]:
        content = self._result.content()
        return content | {
            "name": self._result.folder.resolve().name,
            "warnings": [*content["warnings"], *self._result.warnings],
            "review": {
                "revision": self._revision,
                "can_undo": self._place > 0,
                "can_redo": self._place < len(self._history) - 1,
            },
        }


def _prepare(result: CorrectedFolder[Any]) -> None:
    with suppress(InputError, OSError):  # The edit that needs it will say what is wrong.
        import_module("filelock")  # Slow to load, and each edit needs it.
        result.prepare()
    # Or else the collector would go through a long clip's objects in the middle of an edit.
    gc.freeze()


def _close(result: CorrectedFolder[Any], preparing: threading.Thread) -> None:
    result.close()
    preparing.join()  # A network that is still running when Python ends would crash it.
    gc.unfreeze()
