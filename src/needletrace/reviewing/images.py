"""Ties a folder's labels to its images, so that they hold when others come, go or are renamed."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from needletrace.core.errors import InputError
from needletrace.io.inputs import fingerprint_of, whole_digest
from needletrace.io.json_file import checked
from needletrace.io.kinds import TRACK_CSV
from needletrace.io.tables import read_table
from needletrace.reviewing.corrections_json import BY_FRAME


class Images:
    """The files of a recording that is a folder, in the order of its frames."""

    def __init__(self, folder: Path, sources: Sequence[str]) -> None:
        self._folder, self._sources = folder, sources
        self._digests: dict[str, str] = {}

    def digests(self, frames: Iterable[int]) -> dict[str, str]:
        """For `corrections.json`, which must not hold a name."""
        return {str(frame): self._digest(self._sources[frame]) for frame in sorted(frames)}

    def renumbered(self, document: Mapping[str, Any], result: Path) -> tuple[dict[str, Any], int]:
        """The corrections with each image's present number, and how many of them have gone."""
        source = "corrections.json"
        lists = {
            name: checked(document.get(name, []), list[dict[str, Any]], source) for name in BY_FRAME
        }
        used = {str(item.get("frame")) for items in lists.values() for item in items}
        stored = document.get("images") or self._from_earlier_track(document, result)
        frames: dict[str, list[int]] = {}
        for frame, name in enumerate(self._sources if stored else ()):
            frames.setdefault(self._digest(name), []).append(frame)
        numbers = {}
        for old, digest in checked(stored, dict[int, str], source).items():
            if str(old) in used and (same := frames.get(digest)):
                numbers[str(old)] = min(same, key=lambda frame: abs(frame - old))
                same.remove(numbers[str(old)])
        moved = {
            name: [
                {**item, "frame": numbers[key]}
                for item in items
                if (key := str(item.get("frame"))) in numbers
            ]
            for name, items in lists.items()
        }
        return {**document, **moved}, len(used) - len(numbers)

    def _from_earlier_track(self, document: Mapping[str, Any], result: Path) -> dict[str, str]:
        """Format 1 has no digests. But its track was set aside, and names the images it was of."""
        for path in result.glob(f"earlier-*/{TRACK_CSV}"):
            with suppress(InputError, OSError):
                names = [row.text("source") for row in read_table(path, required=["source"])]
                files = sorted(self._folder / name for name in names)
                is_listed = set(names) <= set(self._sources)
                if is_listed and fingerprint_of(files) == document.get("fingerprint"):
                    return {str(frame): self._digest(name) for frame, name in enumerate(names)}
        return {}

    def _digest(self, name: str) -> str:
        if name not in self._digests:
            self._digests[name] = whole_digest([self._folder / name])[:24]
        return self._digests[name]
