"""A needle straightened out, with its tip to the right, to judge its depth by eye."""

import numpy as np

from needletrace.core.arrays import Polyline
from needletrace.core.curve import points_at
from needletrace.core.paths import heading
from needletrace.core.sampling import greys_at
from needletrace.core.volume import Volume
from needletrace.viewer.pictures import encode_jpeg
from needletrace.viewer.sheets.page import data_url

BEHIND_MM, BEYOND_MM, HALF_HEIGHT_MM = 34.0, 14.0, 4.0
STRIP_BOX = f"{-BEHIND_MM} {-HALF_HEIGHT_MM} {BEHIND_MM + BEYOND_MM} {2 * HALF_HEIGHT_MM}"
"""An SVG's view box, in millimetres from the tip."""
_STEP_MM = 0.2


def strip_picture(volume: Volume, path_mm: Polyline) -> str:
    """As a data URL. Beyond the volume it is blue."""
    axis = heading(path_mm)
    steps = volume.row_step_mm, volume.column_step_mm
    aside = max(
        (np.cross(axis, step) / np.linalg.norm(step) for step in steps),
        key=lambda each: each @ each > 0.5,
    )
    aside = aside / np.linalg.norm(aside)
    centres = points_at(path_mm, -np.arange(-BEHIND_MM, BEYOND_MM, _STEP_MM) - _STEP_MM / 2)
    heights = np.arange(-HALF_HEIGHT_MM, HALF_HEIGHT_MM, _STEP_MM) + _STEP_MM / 2
    plane = centres + heights[:, None, None] * np.cross(aside, axis)
    greys = np.mean([greys_at(volume, plane + mm * aside) for mm in (-0.3, 0.3)], axis=0)
    outside, greys = np.isnan(greys), np.nan_to_num(greys)
    picture = np.dstack([(greys * 255 / max(np.quantile(greys, 0.998), 30)).clip(0, 255)] * 3)
    picture[outside] = 92, 66, 48
    return data_url(encode_jpeg(picture.astype(np.uint8), 88))
