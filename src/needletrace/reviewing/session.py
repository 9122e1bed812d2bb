"""One run of the review server: edits in order, with undo, redo and no lost update."""

import threading
from collections.abc import Mapping
from typing import Any

from needletrace.core.errors import InputError
from needletrace.reviewing.folder import CorrectedFolder
from needletrace.viewer.page import page_parts, result_line
from needletrace.viewer.server import ConflictError


class Session:
    """Each edit names the revision that its page shows, and is refused if that is not the last."""

    def __init__(self, result: CorrectedFolder[Any]) -> None:
        self._result = result
        self._lock = threading.Lock()
        self._history = [result.corrections]
        self._place = 0
        self._revision = 0
        self._stamp = result.stamp()

    def page(self) -> str:
        with self._lock:
            return "".join(page_parts(result_line(self._content(), self._result.rows())))

    def picture(self, index: int) -> bytes | None:
        return self._result.picture(index)

    def edit(self, edit: Mapping[str, Any]) -> dict[str, Any]:
        """Save an edit. Gives the new content, and the rows of the frames that changed."""
        with self._lock:
            self._check_current(edit)
            history, place = self._history_after(edit)
            rows_before = list(self._result.rows())
            try:
                self._result.save(history[place])
            finally:
                self._stamp = self._result.stamp()
            self._history, self._place = history, place
            self._revision += 1
            rows = enumerate(self._result.rows())
            changed = [(at, row) for at, row in rows if row != rows_before[at]]
            return {"content": self._content(), "changed": changed}

    def _check_current(self, edit: Mapping[str, Any]) -> None:
        if self._result.stamp() != self._stamp:
            raise ConflictError(
                "Another program has changed this result, so your edit was not saved. "
                "Stop `needletrace review`, and start it again."
            )
        if edit.get("revision") != self._revision:
            raise ConflictError(
                "This result was changed in another tab, so your edit was not saved. "
                "Reload to see those changes."
            )

    def _history_after(self, edit: Mapping[str, Any]) -> tuple[list[Any], int]:
        action = edit.get("action")
        if action not in ("undo", "redo"):
            return [*self._history[: self._place + 1], self._result.edited(edit)], self._place + 1
        place = self._place + (1 if action == "redo" else -1)
        if not 0 <= place < len(self._history):
            raise InputError(f"There is nothing to {action}.")
        return self._history, place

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
