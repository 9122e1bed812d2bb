"""From a square of pixels to the network's maps."""

from functools import cached_property
from pathlib import Path
from typing import get_args

import cv2
import numpy as np

from needletrace.core.arrays import Array, Box, Pair, Pixels
from needletrace.core.choices import Side
from needletrace.core.errors import InputError
from needletrace.detection.layout import (
    CELLS,
    INPUT_PX,
    Map,
    cells_to_px,
    entry_plane,
    network_inputs,
)
from needletrace.detection.runner import WEIGHTS, Model, load_model, version_of
from needletrace.detection.view import View

SHIPPED_DETECTOR = WEIGHTS / "detector.onnx"

_SHAPES = {
    "image": [1, 1, INPUT_PX, INPUT_PX],
    "change": [1, 1, INPUT_PX // 2, INPUT_PX // 2],
    "entry": [1, 1, CELLS, CELLS],
    "maps": [1, len(Map), CELLS, CELLS],
}
# A model's last output says whether the probe is off the top. Its name says which sides it knows.
_SIDES_BY_OUTPUT: dict[str, tuple[Side, ...]] = {
    "turned": get_args(Side),
    "upside_down": ("top", "bottom"),
}
_MOST_NEEDLE_VOTE = 3.0
_DECISIVE_VOTE = 6.0
# Log odds against the top. A transrectal probe is usually at the bottom, and few are at a side.
_RARITY: dict[Side, float] = {"top": 0, "bottom": 1, "left": 5, "right": 5}
# A bent needle may point this far off the line from its entry. A rough entry may lie this far in.
_BEND_RAD, _ENTRY_SLACK_PX = 0.35, 25
_CENTRES_PX = cells_to_px(np.arange(CELLS)) + 1j * cells_to_px(np.arange(CELLS))[:, None]
_MIRROR_SIGNS = np.ones((len(Map), 1, 1), np.float32)
_MIRROR_SIGNS[[Map.OFFSET_X, Map.HEADING_X]] = -1


def large_path(path: Path) -> Path:
    """Where a detector's large network is, if it has one."""
    return path.with_stem(f"{path.stem}-large")


def _sides_known(model: Model, path: Path) -> tuple[Side, ...]:
    for name, sides in _SIDES_BY_OUTPUT.items():
        if model.shapes == {**_SHAPES, name: [1]}:
            return sides
    raise InputError(
        f"{path} is not a needle detector. Give a file that `needletrace train` wrote "
        "for the default method."
    )


class Detector:
    """The needle networks, and the entry point where the user gave one."""

    def __init__(
        self, path: Path | None = None, entry_px: Pair | None = None, *, upright: bool = False
    ) -> None:
        self._path = path or SHIPPED_DETECTOR
        self.model = load_model(self._path)
        self._sides = _sides_known(self.model, self._path)[: 1 if upright else None]
        self.entry_px = entry_px

    @cached_property
    def large(self) -> Model | None:
        """Surer than `model`, and several times slower."""
        if not (path := large_path(self._path)).exists():
            return None
        _sides_known(model := load_model(path), path)
        return model

    def versions(self) -> dict[str, str]:
        """By name. The large network is not loaded for this."""
        large = large_path(self._path)
        known = {"detector-large": version_of(large)} if large.exists() else {}
        return {"detector": self.model.version, **known}

    def maps(
        self, view: View, inputs: tuple[Array, Array], *, mirrored: bool, large: bool = False
    ) -> Array:
        """The `Map` planes for `network_inputs`. A mirrored look is turned back."""
        entry_px = None if self.entry_px is None else view.image_to_square(np.array(self.entry_px))
        planes, model = (*inputs, entry_plane(entry_px)), (large and self.large) or self.model
        if mirrored:
            maps = _run(model, *(cv2.flip(each, 1) for each in planes))[0]
            maps = maps[..., ::-1] * _MIRROR_SIGNS
        else:
            maps = _run(model, *planes)[0]
        if entry_px is not None:
            maps[Map.TIP] -= _against_entry(maps, complex(*entry_px))
        return maps

    def probe_votes(
        self, pixels: Pixels, box: Box, first: Side = "top", *, asks_large: bool = False
    ) -> dict[Side, float]:
        """How likely the probe is at each side, as log odds. A sure side ends the search.

        With `asks_large`, the large network decides between the two likeliest if none is sure.
        """

        def vote(model: Model, side: Side) -> tuple[float, bool]:
            inputs = network_inputs(View(box, side).square(pixels), None)
            maps, turned = _run(model, *inputs, entry_plane(None))
            # Where the tissue does not tell, the way up in which a needle is clearer wins.
            clarity = min(max(float(maps[Map.TIP].max()) + 2, 0), _MOST_NEEDLE_VOTE)
            return clarity - turned - _RARITY[side], -turned > _DECISIVE_VOTE

        votes = dict.fromkeys(self._sides, -_DECISIVE_VOTE)
        for side in sorted(self._sides, key=lambda each: each != first):
            votes[side], is_sure = vote(self.model, side)
            if is_sure:
                return votes
        if asks_large and len(votes) > 1 and self.large:
            best, second = sorted(votes, key=votes.__getitem__, reverse=True)[:2]
            votes[second] = votes[best] + vote(self.large, second)[0] - vote(self.large, best)[0]
        return votes

    def clarity(self, pixels: Pixels) -> float:
        """How plainly a whole image shows a needle, as log odds within a few units of 0."""
        view = View((0, 0, pixels.shape[1], pixels.shape[0]))
        maps, _ = _run(self.model, *network_inputs(view.square(pixels), None), entry_plane(None))
        return float(maps[Map.TIP].max().clip(-4, 2))


def _run(model: Model, image: Pixels, change: Array, entry: Array) -> tuple[Array, float]:
    maps, turned = model.run(
        image=image[None, None], change=change[None, None], entry=entry[None, None]
    )
    return maps[0], float(turned[0])


def _against_entry(maps: Array, entry_px: complex) -> Array:
    """The log odds against a tip in each cell, where its shaft would come from somewhere else."""
    headings = maps[Map.HEADING_X] + 1j * maps[Map.HEADING_Y] + 1e-6
    way = (_CENTRES_PX - entry_px) * np.abs(headings) / headings + _ENTRY_SLACK_PX
    return np.square(5 * (np.abs(np.angle(way)) - _BEND_RAD).clip(0, 0.8))
