import cv2
import numpy as np
import pytest

from needletrace.core.needle import Needle
from needletrace.core.volume import Volume
from needletrace.simulation.volume import VolumeSettings, simulate_volume


@pytest.fixture(scope="session")
def implant():
    settings = VolumeSettings(
        needle_count=12, slice_spacing_mm=2.0, pixel_mm=0.22, shadows=False, overlays=False
    )
    return simulate_volume(101, settings)


@pytest.fixture(scope="session")
def tubes():
    """Makes a plain volume, which owes nothing to the simulator, from (x, y, tip z, hidden) rows.

    Pixels are 0.25 x 0.2 mm, slices are 1.5 mm apart from z = 0 to 48, and needles lean 1 in 25.
    """

    def make(*rows, dark=False):
        rng = np.random.default_rng(0)
        depths = np.arange(33) * 1.5
        x, y = np.meshgrid(np.arange(200) * 0.25 - 20, np.arange(220) * 0.2 + 5)
        noise = [
            cv2.GaussianBlur(rng.rayleigh(40, x.shape), (0, 0), 1.5, sigmaY=0.8) for _ in depths
        ]
        voxels, needles = np.stack(noise), []
        for name, (x_mm, y_mm, tip_mm, (start_mm, end_mm)) in enumerate(rows):
            for image, z in zip(voxels, depths, strict=True):
                across, along = x - x_mm - z / 25, y - y_mm
                if start_mm <= z < end_mm:
                    image[(abs(across) < 3) & (along > -4)] *= 0.1 if dark else 1
                elif z <= tip_mm:
                    image += 170 * np.exp(-((across / 0.9) ** 2) - (along / 0.45) ** 2)
            path = np.array([[x_mm + tip_mm / 25, y_mm, tip_mm], [x_mm, y_mm, 0]])
            needles.append(Needle(str(name), path))
        origins = np.column_stack([0 * depths - 20, 0 * depths + 5, depths])
        steps = np.array([0.25, 0, 0]), np.array([0, 0.2, 0])
        return Volume(voxels.clip(0, 255).astype(np.uint8), origins, *steps), needles

    return make
