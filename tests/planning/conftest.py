import json

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from needletrace.core.needle import Needle
from needletrace.core.volume import Volume


@pytest.fixture
def oblique():
    """A small mirrored, tilted and shifted volume with three different spacings."""
    voxels = np.random.default_rng(0).integers(0, 256, (6, 20, 24), dtype=np.uint8)
    across, down, along = Rotation.from_euler("xyz", [20, -35, 50], degrees=True).as_matrix().T
    origins = [10, -20, 30] - 2.5 * np.arange(6)[:, None] * along
    return Volume(voxels, origins, 0.2 * across, 0.3 * down)


@pytest.fixture(scope="session")
def straight():
    """Makes a found needle that enters at (x, y, 0) and runs along z."""

    def make(name, x, y, depth=40.0, drift=(0.0, 0.0), radius=1.0, flags=()):
        path = np.linspace([x + drift[0], y + drift[1], depth], [x, y, 0], 9)
        return Needle(name, path, radius, 0.9, flags)

    return make


@pytest.fixture
def json_file(tmp_path):
    def write(document, name="file.json"):
        (tmp_path / name).write_text(json.dumps(document))
        return tmp_path / name

    return write
